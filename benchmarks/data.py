"""Generated and real tables, each shuffled and split 80/20."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse

FOLDER = Path(__file__).parent.parent.parent / "shared" / "data"

REGRESSION = {
    "ames_housing": "price",
    "bike_sharing": "cnt",
    "california_housing": "median_house_value",
    "protein": "RMSD",
    "diamonds": "price",
    "nyc_flights": "arr_delay",
}
CLASSIFICATION = {
    "german_credit": "default",
    "hiva": "label",
    "sylva": "label",
    "bank_marketing": "y",
    "adult": "income",
    "letter": "letter",
}


class Split(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray


def take(X: Any, rows: Any) -> Any:
    """Rows of an array, a sparse matrix or a pandas frame."""
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def split(X: Any, y: np.ndarray, seed: int = 0) -> Split:
    order = np.random.default_rng(seed).permutation(len(y))
    train, test = np.split(order, [len(y) * 4 // 5])
    return Split(take(X, train), y[train], take(X, test), y[test])


def table(
    name: str,
    form: Literal["frame", "codes", "one-hot"] = "codes",
    fill: float = np.nan,
    seed: int = 0,
) -> Split:
    """A table of `REGRESSION` or `CLASSIFICATION`. Classes are numbered from 0.

    A "frame" keeps text, if there is any, as categories. The other forms are float64 arrays with
    text as ordinal codes, or as one column for each level, and with `fill` for missing values.
    """
    import pandas as pd

    X = pd.read_parquet(FOLDER / f"{name}.parquet")
    target = X.pop((REGRESSION | CLASSIFICATION)[name])
    y = target.to_numpy(float) if name in REGRESSION else pd.factorize(target, sort=True)[0]
    text = X.select_dtypes(exclude="number").columns
    X = X.astype(dict.fromkeys(text, "category"))
    if form == "frame" and len(text):
        return split(X, y, seed)
    if form == "one-hot":
        X = pd.get_dummies(X)
    else:
        X = X.assign(**{column: X[column].cat.codes.replace(-1, np.nan) for column in text})
    return split(np.ascontiguousarray(X.fillna(fill).to_numpy(float)), y, seed)


def mnist(n_rows: int = 70_000, dtype: type = np.float64) -> Split:
    """The first `n_rows` images, with pixels from 0 to 255."""
    with np.load(FOLDER / "mnist.npz") as file:
        return split(file["X"][:n_rows].astype(dtype), file["y"][:n_rows].astype(np.int64))


def sms_spam() -> Split:
    """TF-IDF as a CSR matrix, with the vocabulary of the training messages."""
    import pandas as pd
    from sklearn.feature_extraction.text import TfidfVectorizer

    frame = pd.read_parquet(FOLDER / "sms_spam.parquet")
    y = pd.factorize(frame.pop("type"), sort=True)[0]
    texts, words = split(frame.iloc[:, 0], y), TfidfVectorizer()
    return texts._replace(X=words.fit_transform(texts.X), X_test=words.transform(texts.X_test))


def linear(n_rows: int, n_features: int, dtype: type = np.float64, density: float = 1.0) -> Split:
    """`n_rows` to train on, with a linear target plus noise. Sparse if `density` is under 1."""
    random, shape = np.random.default_rng(0), (n_rows * 5 // 4, n_features)
    if density < 1:
        X = sparse.random_array(shape, density=density, format="csr", rng=random)
    else:
        X = random.standard_normal(shape)
    signal = X @ random.standard_normal(n_features)
    return split(X.astype(dtype), signal + 0.5 * signal.std() * random.standard_normal(shape[0]))


def nonlinear(n_rows: int, n_features: int, classes: int = 0) -> Split:
    """`n_rows` to train on. Up to 15 normal columns act through waves and products, with noise."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows * 5 // 4, n_features))
    used = X[:, : min(n_features, 15)]
    terms = np.sin(2 * used) + used * np.roll(used, 1, axis=1) / 2
    signal = terms @ np.geomspace(1, 0.2, used.shape[1])
    y = signal + 0.3 * signal.std() * random.standard_normal(len(X))
    return split(
        X, np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else y
    )


def standardised(data: Split) -> Split:
    """With the training rows' means and deviations taken out. Sparse rows are only scaled."""
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler(with_mean=not sparse.issparse(data.X)).fit(data.X)
    return data._replace(X=scaler.transform(data.X), X_test=scaler.transform(data.X_test))


def as_frames(data: Split) -> Split:
    """The same arrays as pandas frames, whose columns are contiguous."""
    import pandas as pd

    def frame(X: np.ndarray) -> Any:
        return pd.DataFrame(np.asfortranarray(X)).add_prefix("x")

    return data._replace(X=frame(data.X), X_test=frame(data.X_test))
