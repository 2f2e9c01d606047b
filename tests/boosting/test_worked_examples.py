import pytest
from real_data import boston
from sklearn.model_selection import cross_val_score

from sapwood import GradientBoostingRegressor, HistGradientBoostingRegressor

LIKE_XGBOOST = {
    "learning_rate": 0.3,
    "max_depth": 6,
    "max_leaf_nodes": None,
    "grow_policy": "depthwise",
    "min_samples_leaf": 1,
    "min_hessian_leaf": 1.0,
    "l2_regularization": 1.0,
}


@pytest.mark.parametrize(
    ("model", "low", "high"),
    [
        (GradientBoostingRegressor(n_estimators=1000, random_state=0), 4.15, 4.37),
        (HistGradientBoostingRegressor(max_iter=1000, **LIKE_XGBOOST), 4.1, 5.1),
        (HistGradientBoostingRegressor(max_iter=1000), 4.50, 4.85),  # LightGBM's defaults are ours
    ],
)
def test_cross_validated_error_on_boston(model, low, high):
    scores = cross_val_score(model, *boston(), scoring="neg_root_mean_squared_error", cv=5)
    assert low <= -scores.mean() <= high
