"""Python warns of what the command prints, and a quantity keeps its sign."""

import io
import pickle
import pickletools

import numpy as np
import pytest

from mlpcore import DataWarning, fit

pd = pytest.importorskip("pandas")

ROWS = np.arange(200)
GENERATED = pd.DataFrame({"x": np.sin(ROWS), "y": np.cos(ROWS)})


def quick(table, **options):
    return fit(table, "y", epochs=1, hidden=[4], threads=1, **options)


@pytest.mark.parametrize(
    ("columns", "note"),
    [
        ({"id": ROWS + 1}, "left out the column 'id'"),
        ({"same": 3}, "'same': always the same"),
        ({"y": GENERATED.y.where(ROWS > 2)}, "left out 3 rows"),
        ({"y": ROWS % 5}, 'task="regression"'),
        ({"y": ["Cat", "cat", "dog", "dog"] * 50}, "differ only in case"),
    ],
)
def test_a_note_is_a_warning_at_the_users_line_or_else_printed(columns, note, capsys, recwarn):
    quick(GENERATED.assign(**columns))
    (warning,) = recwarn
    assert (warning.category, warning.filename) == (DataWarning, __file__) and note in str(warning.message)
    recwarn.clear()
    quick(GENERATED.assign(**columns), verbose=True)
    assert str(warning.message) in capsys.readouterr().err and not recwarn


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("y", [GENERATED.y, ROWS % 2, ["a", "b"] * 100])
def test_a_clean_table_is_quiet(y):
    table = GENERATED.assign(y=y, id=ROWS)
    quick(table, ignore="id").evaluate(table)


@pytest.mark.parametrize("y", [GENERATED.y, ROWS % 2])
def test_a_few_unreadable_answers_are_left_out_and_counted(y):
    table = GENERATED.assign(y=np.where(ROWS % 40 == 3, "ask", y.astype(str)))
    note = r"left out 5 rows with no readable 'y' \(row 4 has 'ask'\)"
    with pytest.warns(DataWarning, match=note):
        model = quick(table)
    with pytest.warns(DataWarning, match=note):
        assert model.evaluate(table)["rows"] == 195


@pytest.mark.parametrize("y", [GENERATED.y, ROWS % 31])
def test_many_unreadable_answers_are_refused(y):
    with pytest.raises(ValueError, match="'ask'"):
        quick(GENERATED.assign(y=np.where(ROWS % 5 == 3, "ask", y.astype(str))))


def test_a_target_that_is_never_negative_gets_no_negative_prediction():
    table = GENERATED.assign(y=GENERATED.x.clip(lower=0))
    unfloored = table.assign(y=table.y - 1e-9)
    floored, free = (fit(own, "y", hidden=[16], epochs=20).predict(own) for own in (table, unfloored))
    assert free.min() < -1e-3 and floored.min() == 0
    np.testing.assert_allclose(floored, free.clip(0), atol=1e-3)


def test_the_targets_scale_gives_no_row_away():
    bonuses = np.where(ROWS == 7, 81_234.5, 0)
    target = quick(GENERATED.assign(y=bonuses), validation=0).target
    assert target.mean != pytest.approx(bonuses.mean()) and target.scale != pytest.approx(bonuses.std())
    assert (target.mean, target.scale) == pytest.approx(
        (bonuses.mean(), bonuses.std()), abs=bonuses.std() / 16
    )


def test_a_pickle_names_only_stable_classes_and_keeps_the_losses():
    model = quick(GENERATED)
    content = pickle.dumps(model)
    texts = {argument for _, argument, _ in pickletools.genops(content) if isinstance(argument, str)}
    assert {text for text in texts if text.startswith("mlpcore")} == {"mlpcore", "mlpcore.history"}
    assert pickle.loads(content).network.history == model.network.history


@pytest.mark.parametrize("writes_left", [0, 2, None])
def test_a_closed_standard_error_does_not_stop_a_verbose_fit(writes_left, monkeypatch):
    class Pipe(io.StringIO):
        writes = 0

        def write(self, text):
            self.writes += 1
            if self.writes > writes_left:
                raise BrokenPipeError
            return len(text)

    monkeypatch.setattr("sys.stderr", None if writes_left is None else Pipe())
    assert quick(GENERATED, verbose=True, progress=True).network.history.stop_reason == "epochs"
