"""These tests check bundles of fitted scikit-learn models against scikit-learn's own predictions."""

from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("skl2onnx")

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler
from sklearn.svm import SVR

import exporter
from agent.errors import InputError
from tests.exporter.plant import TAGS

MODELS = {
    "Ridge": Ridge(),
    "PLSRegression": PLSRegression(),
    "RandomForestRegressor": RandomForestRegressor(10, random_state=0),
    "GradientBoostingRegressor": GradientBoostingRegressor(n_estimators=20, random_state=0),
    "HistGradientBoostingRegressor": HistGradientBoostingRegressor(max_iter=10),
    "StandardScaler + MLPRegressor": make_pipeline(StandardScaler(), MLPRegressor(tol=1, random_state=0)),
    "StandardScaler + SVR": GridSearchCV(make_pipeline(StandardScaler(), SVR()), {"svr__C": [1, 3]}, cv=2),
}


def frame_of(dataset, steps):
    return pd.DataFrame(dataset.features(steps), columns=dataset.feature_names(steps))


@pytest.mark.parametrize("description", MODELS)
def test_the_bundle_of_a_regressor_gives_its_predictions(dataset, tmp_path, description):
    model = MODELS[description].fit(dataset.features(3), dataset.values)
    bundle = exporter.wrap(dataset, model, tmp_path / "own.bundle")
    served = bundle.predict(dataset.windows, TAGS, 60)
    np.testing.assert_allclose(served, model.predict(dataset.windows[:, -3:].reshape(-1, 9)), atol=1e-3)
    assert (bundle.manifest.network, bundle.manifest.steps) == (description, 3)
    assert bundle.manifest.trained_until == dataset.reported[-1]


@pytest.mark.parametrize(
    "model",
    [
        RandomForestRegressor(5, random_state=0),
        make_pipeline(make_column_transformer((StandardScaler(), ["feed[-1]", "coal"])), PolynomialFeatures(), Ridge()),
    ],
    ids=["forest", "columns by name"],
)
def test_a_model_fitted_on_a_frame_gets_its_columns_by_name_in_any_order(dataset, tmp_path, model):
    windows = dataset.filled(2)
    frame = pd.DataFrame({"coal": windows[:, 1, 1], "idle": windows[:, 1, 2], "feed[-1]": windows[:, 0, 0]})
    pd.testing.assert_frame_equal(frame, frame_of(dataset, 4)[frame.columns])
    bundle = exporter.wrap(dataset, model.fit(frame, dataset.values), tmp_path / "own.bundle")
    np.testing.assert_allclose(bundle.predict(dataset.windows, TAGS, 60), model.predict(frame), atol=1e-3)
    assert bundle.manifest.steps == 2


def test_a_scaled_forest_is_accepted_though_rounded_readings_lie_on_its_splits(dataset, tmp_path):
    rounded = replace(dataset, windows=dataset.windows.round(1))
    model = make_pipeline(StandardScaler(), RandomForestRegressor(30, random_state=0))
    bundle = exporter.wrap(rounded, model.fit(rounded.features(2), rounded.values), tmp_path / "own.bundle")
    differences = bundle.predict(rounded.windows, TAGS, 60) - model.predict(rounded.features(2))
    assert differences.std() < 0.02 * dataset.values.std()


def test_a_conversion_that_is_right_only_on_the_newest_window_is_refused(dataset, tmp_path):
    model = Ridge().fit(dataset.features(2), dataset.values)

    def original(windows):
        estimates = model.predict(windows.reshape(-1, 6))
        return np.maximum(estimates, min(estimates[-1], np.median(estimates)))

    with pytest.raises(InputError, match="disagrees with the original model"):
        exporter.wrap(dataset, model, tmp_path / "own.bundle", original)


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda frame, lab: Ridge(), "has not been fitted"),
        (lambda frame, lab: {"slope": 2}, "a dict cannot be used"),
        (lambda frame, lab: LogisticRegression().fit(frame[["coal"]], lab > 6), "not a regressor"),
        (lambda frame, lab: Ridge().fit(frame, np.column_stack([lab, lab])), "estimates 2 targets"),
        (lambda frame, lab: Ridge().fit(frame.to_numpy()[:, :2], lab), "2 features, which is no multiple"),
        (lambda frame, lab: Ridge().fit(frame.rename(columns={"coal": "fuel"}), lab), "fitted on .?fuel"),
        (lambda frame, lab: KNeighborsRegressor().fit(frame, lab), "^KNeighborsRegressor: its graph holds loops"),
        (lambda frame, lab: make_pipeline(FunctionTransformer(np.log), Ridge()).fit(frame, lab), "cannot convert"),
    ],
    ids=["unfitted", "no model", "classifier", "two targets", "width", "column", "loop", "python function"],
)
def test_a_model_that_cannot_be_a_bundle_is_refused_with_the_reason(dataset, tmp_path, fit, message):
    with pytest.raises(InputError, match=message):
        exporter.wrap(dataset, fit(frame_of(dataset, 1), dataset.values), tmp_path / "own.bundle")
    assert not (tmp_path / "own.bundle").exists()
