"""Seconds that a first fit and a first prediction take, in a process with nothing cached."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

_MODELS = [
    "LinearRegression()",
    "RidgeCV()",
    "Lasso(0.01)",
    "LogisticRegression()",
    "LinearSVC()",
    "SGDClassifier()",
    "MLPClassifier(max_iter=5)",
    "DecisionTreeRegressor(criterion='absolute_error', ccp_alpha=0.01)",
    "RandomForestClassifier()",
    "GradientBoostingClassifier()",
    "HistGradientBoostingClassifier()",
]
_SCRIPT = """
import time, numpy as np, sapwood
model, X = sapwood.{}, np.random.default_rng(0).normal(size=(500, 5))
start = time.perf_counter()
model.fit(X, np.arange(500) % 3)
middle = time.perf_counter()
model.predict(X)
print(f"{{middle - start:.1f}} s | {{time.perf_counter() - middle:.1f}} s |")
"""

if __name__ == "__main__":
    for model in _MODELS:
        print(f"| `{model}` | ", end="", flush=True)
        with TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run(
                [sys.executable, "-W", "ignore", "-c", _SCRIPT.format(model)],
                env=environment,
                check=True,
            )
