"""Held-out RMSE or log loss of histogram boosting over LightGBM's, on several splits of a table."""

import argparse
from statistics import fmean, geometric_mean

from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks import data
from benchmarks.boosting import TABLES, histogram_contenders
from benchmarks.cases import Contender


def mean_loss(contender: Contender, table: str, n_splits: int) -> float:
    losses = []
    for seed in range(n_splits):
        X, y, X_test, y_test = data.table(table, "frame", seed=seed)
        model = contender.build(threads=2).fit(X, y)
        if table in data.REGRESSION:
            losses.append(root_mean_squared_error(y_test, model.predict(X_test)))
        else:
            losses.append(log_loss(y_test, model.predict_proba(X_test)))
    return fmean(losses)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES), metavar="TABLE")
    parser.add_argument("--splits", type=int, default=3, metavar="N")
    arguments, ratios = parser.parse_args(), []
    for table in arguments.tables:
        rivals = histogram_contenders(table)[:2]
        ours, theirs = (mean_loss(each, table, arguments.splits) for each in rivals)
        ratios.append(ours / theirs)
        print(f"| {table} | {ours:.5g} | {theirs:.5g} | {ratios[-1]:.4f} |", flush=True)
    print(f"Geometric mean: {geometric_mean(ratios):.4f}")
