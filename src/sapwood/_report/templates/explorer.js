// Every figure and place was worked out in Python. Places are in percent of the frame.
const $ = (id) => document.getElementById(id);
const SWEEP_MILLISECONDS = 8000;
let column, timer;

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, typeof value === "number" ? `${value}%` : value);
  }
  return element;
}

function shape(tag, attributes, text = "") {
  const element = set(document.createElementNS($("data").namespaceURI, tag), attributes);
  element.textContent = text;
  return element;
}

function drawAxes(svg, xTicks, yTicks) {
  svg.querySelector(".axes").replaceChildren(
    ...yTicks.flatMap(([y, label]) => [
      shape("line", { class: "grid", x2: 100, y1: y, y2: y }),
      shape("text", { x: "-6", y, dy: "4", "text-anchor": "end" }, label),
    ]),
    ...xTicks.map(([x, label]) => shape("text", { x, y: 100, dy: "16", "text-anchor": "middle" }, label)),
  );
}

function showColumn(index) {
  column = columns[index];
  $("column").value = index;
  $("name").textContent = column.name;
  $("slider").max = column.cuts.length - 1;
  drawAxes($("data"), column.x_ticks, column.y_ticks);
  drawAxes($("curve"), column.x_ticks, column.score_ticks);
  $("points").replaceChildren(...column.points.map(([cx, cy]) => shape("circle", { cx, cy, r: "3" })));
  set($("scores"), { d: "M" + column.cuts.map((cut) => `${cut.x} ${cut.y}`).join(" ") });
  set($("winner"), { cx: column.cuts[column.winner].x, cy: column.cuts[column.winner].y });
  showCut(column.winner);
}

function showCut(index) {
  const cut = column.cuts[index];
  $("slider").value = index;
  set($("slider"), { "aria-valuetext": cut.rule });
  $("rule").textContent = cut.rule;
  $("score").textContent = cut.score;
  $("sides").textContent = cut.sides;
  for (const line of document.querySelectorAll(".cut")) set(line, { x1: cut.x, x2: cut.x });
  for (const [id, x1, x2] of [["left", 0, cut.x], ["right", cut.x, 100]]) {
    set($(id), { x1, x2, y1: cut[id] ?? 0, y2: cut[id] ?? 0, visibility: cut[id] === null ? "hidden" : "visible" });
  }
  set($("mark"), { cx: cut.x, cy: cut.y });
  [...$("points").children].forEach((dot, at) => dot.classList.toggle("right", at >= cut.n_points_left));
}

function stop() {
  timer = clearInterval(timer);
  $("play").textContent = "Play";
}

function play() {
  const count = column.cuts.length, stride = Math.ceil(count / 200);
  $("play").textContent = "Pause";
  timer = setInterval(
    () => showCut(($("slider").valueAsNumber + stride) % count),
    Math.min(600, (SWEEP_MILLISECONDS * stride) / count),
  );
}

function drag(event) {
  if (!(event.buttons & 1)) return;
  event.currentTarget.setPointerCapture(event.pointerId);
  const frame = event.currentTarget.firstElementChild.getBoundingClientRect();
  const x = (100 * (event.clientX - frame.left)) / frame.width;
  const distances = column.cuts.map((cut) => Math.abs(cut.x - x));
  stop();
  showCut(distances.indexOf(Math.min(...distances)));
}

for (const frame of document.querySelectorAll(".frame")) frame.onpointerdown = frame.onpointermove = drag;
$("slider").oninput = () => { stop(); showCut($("slider").valueAsNumber); };
$("best").onclick = () => { stop(); showCut(column.winner); };
$("play").onclick = () => (timer ? stop() : play());
$("column").onchange = () => { stop(); showColumn($("column").selectedIndex); };
$("column").append(...columns.map((each, index) => new Option(each.choice, index)));
$("column").hidden = columns.length < 2;
$("measure").textContent = measure;
showColumn(0);
if (playsAtOnce) { showCut(0); play(); }
