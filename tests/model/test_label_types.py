import numpy as np
import pytest

from mlpcore import Model, fit

pd = pytest.importorskip("pandas")
pytest.importorskip("pyarrow")


@pytest.mark.parametrize(
    "labels",
    [
        [1, "two", 1.234],
        [True, False, "unsure"],
        [2**70, 2**70 + 1, 5],
        [2**63, -1, 0],
        [np.int64(3), "3b", 4],
    ],
)
@pytest.mark.filterwarnings("ignore:.*is read as categories")
@pytest.mark.parametrize("form", ["column", "categorical", "apart"])
def test_labels_that_no_arrow_type_holds_keep_their_values(labels, form, tmp_path):
    answers = pd.Series(labels * 15, dtype=object)
    frame = pd.DataFrame(
        {"x": ["a", "b", "c"] * 15, "y": answers.astype("category") if form == "categorical" else answers}
    )
    data = (frame[["x"]], list(answers)) if form == "apart" else (frame, "y")
    fit(*data, hidden=8, epochs=60).save(tmp_path / "m.mlp")
    model, plain = (
        Model.load(tmp_path / "m.mlp"),
        [getattr(one, "item", lambda one=one: one)() for one in labels],
    )
    assert list(map(repr, model.predict(frame[:3]).tolist())) == list(map(repr, plain))
    assert model.evaluate(*data)["accuracy"] == 1
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert model.evaluate(tmp_path / "t.csv", data[1])["accuracy"] == 1
