import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from public_estimators import standard_problem

import sapwood.tree
from sapwood.tree import DecisionTreeRegressor, export_graphviz, export_text


def fitted_pair(name):
    X, s = standard_problem()
    y = s if "Regressor" in name else np.digitize(s + X[:, 2], [0, 1])
    return [
        getattr(m, name)(max_depth=3, min_samples_leaf=20).fit(X, y)
        for m in (sapwood.tree, sklearn.tree)
    ]


@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "DecisionTreeClassifier"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_depth": 1, "spacing": 5},
        {"feature_names": list("abc"), "show_weights": True, "decimals": 3},
    ],
)
def test_text_is_scikit_learns(name, options):
    ours, theirs = fitted_pair(name)
    assert export_text(ours, **options) == sklearn.tree.export_text(theirs, **options)


@pytest.mark.parametrize("name", ["DecisionTreeRegressor", "DecisionTreeClassifier"])
@pytest.mark.parametrize(
    "options", [{}, {"filled": True, "special_characters": True, "class_names": True}]
)
def test_graphviz_has_scikit_learns_nodes(name, options):
    def nodes(source):
        return sorted(
            re.sub(r"\.0\b", "", line.partition(" ")[2])
            for line in source.splitlines()
            if "[label=" in line and "->" not in line
        )

    ours, theirs = fitted_pair(name)
    assert nodes(export_graphviz(ours, **options)) == nodes(
        sklearn.tree.export_graphviz(theirs, **options)
    )


@pytest.fixture
def awkward():
    X = pd.DataFrame(
        {
            'x<3 & "\\N"': ["<b>", "매출", "c", "c", "c"] * 4,
            "day": pd.to_datetime(["2024-01-01"] * 3 + ["2024-01-03"] * 2).tolist() * 4,
            "gap": [1, 1, 1, 1, np.nan] * 4,
        }
    )
    return DecisionTreeRegressor(random_state=0).fit(X, [100, 100, 0, 10, 11] * 4)


def test_text_shows_subsets_dates_and_gaps(awkward):
    assert export_text(awkward, decimals=0).splitlines() == [
        '|--- x<3 & "\\N" not in {<b>, 매출}',
        "|   |--- day <= 2024-01-02",
        "|   |   |--- value: [0]",
        "|   |--- day >  2024-01-02",
        "|   |   |--- gap is not missing",
        "|   |   |   |--- value: [10]",
        "|   |   |--- gap is missing",
        "|   |   |   |--- value: [11]",
        '|--- x<3 & "\\N" in {<b>, 매출}',
        "|   |--- value: [100]",
    ]


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
@pytest.mark.parametrize("special_characters", [False, True])
def test_graphviz_draws_names_as_they_are(awkward, special_characters, tmp_path):
    export_graphviz(awkward, tmp_path / "tree.dot", special_characters=special_characters)
    drawn = subprocess.run(["dot", "-Tsvg", tmp_path / "tree.dot"], capture_output=True, check=True)
    texts = {text.strip() for text in ElementTree.fromstring(drawn.stdout).itertext()}
    assert {
        'x<3 & "\\N" not in {<b>, 매출}',
        "day <= 2024-01-02",
        "gap is not missing",
    } <= texts
