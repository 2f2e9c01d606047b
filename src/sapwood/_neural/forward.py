"""The first phase of a step: rows go forward through the layers, and their errors come back."""

from sapwood._core.borrowing import prefetch, tail
from sapwood._core.compile import inline, step
from sapwood._data.lines import extent, is_dense
from sapwood._neural.job import Job
from sapwood._neural.products import COLUMN_STEP, combine, multiply
from sapwood._neural.units import IDENTITY, SOFTMAX, activate, judge, pass_back

_ROWS_AHEAD = 4


@step
def go_forward(job: Job, begin: int, end: int) -> None:
    """Compute every layer's activations for some rows of the chunk, and the output sums."""
    _take_rows(job, begin, end)
    for index in range(len(job.layers)):
        layer = job.layers[index]
        weights, stride = tail(job.weights, layer.weights), layer.stride
        outputs = tail(job.units, layer.outputs + begin * stride)
        if index or is_dense(job.problem.rows):
            inputs = tail(job.units, layer.inputs + begin * layer.in_stride)
            shape = end - begin, layer.fan_in, _padded(layer.fan_out)
            multiply(outputs, stride, inputs, (layer.in_stride, 1), weights, stride, shape)
        function = job.rules.activation if index < len(job.layers) - 1 else IDENTITY
        biases, width = tail(weights, layer.fan_in * stride), layer.fan_out
        for row in range(end - begin):
            activate(function, tail(outputs, row * stride), biases, width)


@step
def keep_answers(job: Job, begin: int, end: int) -> None:
    last, first = job.layers[len(job.layers) - 1], job.state[0].first - job.problem.n_train
    for row in range(begin, end):
        for unit in range(last.fan_out):
            answer = job.units[last.outputs + row * last.stride + unit]
            job.answers[(first + row) * last.fan_out + unit] = answer


@step
def go_back(job: Job, begin: int, end: int) -> None:
    """After `go_forward`, compute the rows' losses and every layer's deltas."""
    problem, units, last = job.problem, job.units, job.layers[len(job.layers) - 1]
    order, output, width = tail(problem.order, job.state[0].first), job.rules.output, last.fan_out
    for row in range(begin, end):
        sums = tail(units, last.outputs + row * last.stride)
        deltas = tail(units, last.deltas + row * last.stride)
        targets = tail(problem.targets, order[row] * _n_targets(job))
        weight = problem.row_weights[order[row]]
        job.losses[row] = judge(output, sums, targets, weight, deltas, width)
    for index in range(len(job.layers) - 1, 0, -1):
        above, below = job.layers[index], job.layers[index - 1]
        stride, width, function = below.stride, below.fan_out, job.rules.activation
        deltas = tail(units, below.deltas + begin * stride)
        errors = tail(units, above.deltas + begin * above.stride)
        weights = tail(job.transposed, above.transposed)
        shape = end - begin, above.fan_out, _padded(width)
        multiply(deltas, stride, errors, (above.stride, 1), weights, stride, shape)
        activations = tail(units, below.outputs + begin * stride)
        for at in range(0, (end - begin) * stride, stride):
            pass_back(function, tail(activations, at), tail(deltas, at), width)


@inline
def _take_rows(job: Job, begin: int, end: int) -> None:
    """Copy dense rows side by side. Sparse rows go straight to the first layer's sums."""
    problem, rows, layer = job.problem, job.problem.rows, job.layers[0]
    order = tail(problem.order, job.state[0].first)
    for row in range(begin, end):
        prefetch(problem.row_weights, order[row])
        prefetch(problem.targets, order[row] * _n_targets(job))
        ahead, ahead_end = extent(rows, order[min(row + _ROWS_AHEAD, end - 1)])
        for at in range(ahead, ahead_end, COLUMN_STEP):
            prefetch(rows.values, at)
            if not is_dense(rows):
                prefetch(rows.places, at)
        first, last = extent(rows, order[row])
        values = tail(rows.values, first)
        if is_dense(rows):
            inputs = tail(job.units, layer.inputs + row * layer.in_stride)
            for column in range(last - first):
                inputs[column] = values[column]
        else:
            sums, width = tail(job.units, layer.outputs + row * layer.stride), layer.fan_out
            places = tail(rows.places, first)
            combine(sums, values, places, last - first, job.weights, layer.stride, _padded(width))


@inline
def _n_targets(job: Job) -> int:
    return 1 if job.rules.output == SOFTMAX else job.layers[len(job.layers) - 1].fan_out


@inline
def _padded(width: int) -> int:
    return (width + COLUMN_STEP - 1) // COLUMN_STEP * COLUMN_STEP
