"""TableClassifier and TableRegressor among scikit-learn's tools, on a generated table."""

import numpy as np
import pytest

pd = pytest.importorskip("pandas")
pytest.importorskip("sklearn")

from sklearn.calibration import CalibratedClassifierCV  # noqa: E402
from sklearn.inspection import permutation_importance  # noqa: E402
from sklearn.model_selection import cross_val_score  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.utils.estimator_checks import check_estimator  # noqa: E402

from mlpcore.sklearn import TableClassifier, TableRegressor  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::mlpcore.DataWarning")
SMALL = {"hidden": (8,), "threads": 1}


@pytest.fixture(params=["pandas", "polars"])
def flats(request):
    rng = np.random.default_rng(0)
    area, town = rng.uniform(30, 200, 300), rng.choice(["Ayr", "Bath"], 300)
    columns = {"same": [1] * 300, "area": area, "town": [None, *town[1:].tolist()], "noise": rng.random(300)}
    return pytest.importorskip(request.param).DataFrame(columns), area + 60 * (town == "Bath")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [TableClassifier, TableRegressor])
def test_estimator_checks(kind):
    excused = {"check_sample_weight_equivalence_on_dense_data": "repeated rows make other batches and folds"}
    results = check_estimator(kind(**SMALL), expected_failed_checks=excused, on_fail=None)
    assert len(results) > 40
    assert [(own["check_name"], own["exception"]) for own in results if own["status"] == "failed"] == []


# permutation_importance turns a polars frame into an array.
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_the_regressor_in_pipelines_and_inspection(flats):
    X, y = flats
    assert cross_val_score(make_pipeline(TableRegressor(**SMALL)), X, y, cv=2).min() > 0.9
    fitted = TableRegressor(effort="quick", threads=1).fit(X, y)
    assert list(fitted.feature_names_in_) == ["same", "area", "town", "noise"]
    assert list(np.argsort(-fitted.feature_importances_)[:2]) == [1, 2]
    assert fitted.predict_interval(X).shape == (300, 2)
    worth = permutation_importance(fitted, X, y, n_repeats=1, random_state=0).importances_mean
    assert list(np.argsort(-worth)[:2]) == [1, 2]


def test_an_index_is_no_feature():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.random(60)}, pd.Index(y := rng.random(60), name="leak"))
    assert TableRegressor(epochs=1, **SMALL).fit(X, y).model_.columns == ("x",)


def test_the_classifier_keeps_its_labels_and_is_calibrated(flats):
    X, y = flats
    labels = np.where(y > 150, "NA", "na")  # a table's reader would merge these, or take them for gaps
    calibrated = CalibratedClassifierCV(TableClassifier(**SMALL), cv=2).fit(X, labels)
    assert list(calibrated.classes_) == ["NA", "na"]
    assert np.mean(calibrated.predict(X) == labels) > 0.9
