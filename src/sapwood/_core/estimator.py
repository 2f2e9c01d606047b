"""The base of sapwood's own estimators."""

from functools import cache

from sklearn.base import BaseEstimator


class Estimator(BaseEstimator):
    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn reads the signature afresh, which is most of the time of a `clone`."""
        return super()._get_param_names()
