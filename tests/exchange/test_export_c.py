"""What is particular to exported C: its shapes of loop, its text, its files, its callers and its size."""

import errno
import subprocess
from pathlib import Path

import numpy as np
import pytest
from c_programs import COMPILERS, STRICT, WARNINGS, measured_needs, needs, run, stated_needs

from mlpcore import MLP, Model, fit
from mlpcore.exchange import c, export
from mlpcore.exchange.c.text import identifier
from mlpcore.model.model import load_any

STORED = Path(__file__).parent.parent / "model"
AWKWARD = [
    "*/ #error ended /*",
    "what??/",
    'back\\slash "quoted" \\',
    "größe 名前 \u202e7",
    "100%s {x} \x017",
    "long " * 1000 + "end",
]


@pytest.mark.parametrize("flags", [[], ["-U__SSE2__", "-U__aarch64__"], ["-march=native", "-ffast-math"]])
def test_every_width_of_loop(flags, run_c, rng, tmp_path):
    """With vectors of 16 bytes, with none, and with the widest."""
    network = MLP([19, 2, 21, 1, 3, 40, 11, 9], activation="tanh", output="softmax")
    network.weights[:] = rng.normal(0, 0.4, network.weights.size)
    export(network, path := tmp_path / "net.c")
    rows = rng.normal(size=(20, 19))
    np.testing.assert_allclose(run_c(path, rows, *flags)[0], network.predict(rows), rtol=1e-5)


@pytest.mark.parametrize("name", ["sigmoid", "tanh"])
def test_its_own_exponential_is_accurate_everywhere(name, run_c, tmp_path):
    far = np.logspace(-30, 38, 200)
    z = np.concatenate([np.linspace(-100, 100, 2001), far, -far, [np.inf, -np.inf, np.nan]]).astype("f4")
    export(MLP.from_layers([([[1.0]], None)], output=name), path := tmp_path / "net.c")
    with np.errstate(over="ignore"):
        exact = np.tanh(z.astype(float)) if name == "tanh" else 1 / (1 + np.exp(-z.astype(float)))
    np.testing.assert_allclose(run_c(path, z[:, None])[0][:, 0], exact, rtol=1e-6, atol=2e-35)


def generated_rows(model, rng, n_rows=40):
    """A table for any model, with missing cells and unknown categories, and the same as numbers."""
    pandas, table, numbers = pytest.importorskip("pandas"), {}, []
    for column in model.encoding.columns:
        if column.kind == "category":
            places = rng.integers(-1, len(column.spellings), n_rows)
            cells, own = [[*column.spellings, "unheard of"][place] for place in places], places
        elif column.kind == "boolean":
            cells = own = rng.random(n_rows) < 0.5
        elif column.kind == "date":
            cells = pandas.to_datetime(own := rng.integers(1.59e9, 1.65e9, n_rows), unit="s")
        elif column.kind == "address":
            hosts = rng.integers(0, 6, n_rows)
            cells, own = [f"10.0.{host}.1" for host in hosts], 10 * 2**24 + hosts * 256 + 1
        else:
            scale = next(feature for feature in column.features if hasattr(feature, "center"))
            cells = own = np.round(rng.normal(scale.center, 2 * scale.spread, n_rows))
        missing = rng.random(n_rows) < 0.15
        table[column.name] = pandas.Series(cells).mask(missing)
        numbers.append(np.where(missing, np.nan, own))
    return pandas.DataFrame(table), np.column_stack(numbers)


@pytest.mark.filterwarnings("ignore::mlpcore.DataWarning")
@pytest.mark.parametrize(
    "name", ["1/table-values", "1/table-labels", "2/table-values", "2/table-ensemble", "2/table-targets"]
)
def test_stored_tables(name, run_c, run_onnx, rng, tmp_path):
    model = Model.load(STORED / f"version-{name}.mlp")
    table, numbers = generated_rows(model, rng)
    expected = model.outputs(model.encode(table)).reshape(len(table), -1)
    export(model, tmp_path / "m.c")
    export(model, tmp_path / "m.onnx")
    *_, from_onnx = run_onnx(tmp_path / "m.onnx", numbers).values()
    for found in (run_c(tmp_path / "m.c", numbers)[0], from_onnx.reshape(expected.shape)):
        assert (abs(found - expected) <= 1e-4 * expected.std(axis=0)).all()


@pytest.fixture(scope="module")
def awkward_model():
    pytest.importorskip("pandas")
    i = np.arange(120)
    table = {name: np.sin(i * (k + 1)) for k, name in enumerate([*AWKWARD[:3], "two\nlines"])}
    table["kind"], table[AWKWARD[3]] = np.array(AWKWARD[:5])[i % 5], np.array(AWKWARD)[i % 6]
    return fit(table, AWKWARD[3], categorical="kind", hidden=4, epochs=1)


@pytest.mark.parametrize("compiler", COMPILERS)
def test_names_and_labels_stay_text(awkward_model, compiler, tmp_path):
    export(awkward_model, tmp_path / "2 größe??!.c")
    (tmp_path / "2 größe??!.h").rename(tmp_path / "model.h")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "model.h"\n'
        "int main(void) { for (int i = 0; i < MODEL_2_GROUDFE_N_OUTPUTS; i++)"
        " puts(model_2_groudfe_labels[i]); return 0; }\n",
        encoding="utf-8",
    )
    run([compiler, *STRICT, "main.c", "2 größe??!.c", "-lm", "-o", "main"], tmp_path)
    assert run([tmp_path / "main"], tmp_path).splitlines() == list(awkward_model.labels)
    assert len(awkward_model.labels) == len(AWKWARD)
    assert max(map(len, (tmp_path / "2 größe??!.c").read_bytes().splitlines())) < 4095


@pytest.mark.parametrize(
    ("name", "expected"),
    [("net", "net"), ("my-net.v2", "my_net_v2"), ("__é__a", "e_a"), ("3d", "model_3d"), ("名", "u540d")],
)
def test_a_name_becomes_an_identifier(name, expected):
    assert identifier(name) == expected


@pytest.mark.parametrize("own", ["main.c", "main.h"])
def test_the_users_own_code_is_not_replaced(own, tmp_path):
    (tmp_path / own).write_text("int main(void);\n", encoding="utf-8")
    with pytest.raises(ValueError, match=f"{own} exists and was not written by mlpcore"):
        export(MLP([2, 1]), tmp_path / "main.c")
    assert [path.read_text(encoding="utf-8") for path in tmp_path.iterdir()] == ["int main(void);\n"]


def test_both_files_are_replaced_or_neither(monkeypatch, tmp_path):
    def contents():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir()}

    def fill_the_disk(name, numbers):
        yield name
        raise OSError(errno.ENOSPC, "No space left on device")

    export(MLP([2, 1]), path := tmp_path / "net.c")
    first = contents()
    export(MLP([3, 1]), path)
    second = contents()
    assert [name for name in sorted(second) if second[name] != first[name]] == ["net.c", "net.h"]
    monkeypatch.setattr(c.text, "array", fill_the_disk)
    with pytest.raises(OSError, match=r"net\.c"):
        export(MLP([4, 1]), path)
    assert contents() == second


def test_what_a_compiler_could_not_take_is_refused(monkeypatch, tmp_path):
    with pytest.raises(ValueError, match=r"math\.h would hide"):
        export(MLP([2, 1]), tmp_path / "math.c")
    monkeypatch.setattr(c, "MOST_WEIGHTS", 99)
    with pytest.raises(ValueError, match="100 weights are too many"):
        export(MLP([10, 10]), tmp_path / "net.c")
    assert not list(tmp_path.iterdir())


@needs("gcc")
def test_fast_maths_cannot_lose_a_tables_missing_values(awkward_model, tmp_path):
    export(awkward_model, tmp_path / "m.c")
    done = subprocess.run(["gcc", "-ffast-math", "-c", "m.c"], cwd=tmp_path, capture_output=True)
    assert done.returncode and b"-fno-finite-math-only" in done.stderr


@pytest.fixture
def targets(tmp_path):
    """Export a table's ensemble as house.c, and give its answers for one row."""
    model = Model.load(STORED / "version-2/table-targets.mlp")
    export(model, tmp_path / "house.c")
    return model.outputs(model.encode({"area": [80], "rooms": [3], "town": ["Bath"]}))[0]


@needs("gcc", "g++")
@pytest.mark.parametrize("language", ["c", "c++"])
def test_threads_of_c_plus_plus_call_it(targets, language, tmp_path):
    (tmp_path / "main.cpp").write_text(
        """#include <cstdio>
        #include <pthread.h>
        #include "house.h"
        static void *ask(void *outputs) {
            const double columns[HOUSE_N_COLUMNS] = {80, 3, 1};
            for (int i = 0; i < 1000; i++) house_predict(columns, static_cast<double *>(outputs));
            return nullptr;
        }
        int main() {
            double outputs[3][HOUSE_N_OUTPUTS];
            pthread_t threads[3];
            for (int i = 0; i < 3; i++) pthread_create(threads + i, nullptr, ask, outputs[i]);
            for (pthread_t thread : threads) pthread_join(thread, nullptr);
            for (auto &own : outputs) std::printf("%.9g %.9g\\n", own[0], own[1]);
        }
        """,
        encoding="utf-8",
    )
    run(["gcc", "-x", language, *WARNINGS, "-c", "house.c"], tmp_path)
    run(["g++", *WARNINGS, "-pthread", "main.cpp", "house.o", "-o", "main"], tmp_path)
    np.testing.assert_allclose(
        np.loadtxt(run([tmp_path / "main"], tmp_path).splitlines()), [targets] * 3, 1e-5
    )


@needs("gfortran")
def test_fortran_calls_it(targets, tmp_path):
    (tmp_path / "main.f90").write_text(
        """program main
        use iso_c_binding
        interface
            subroutine house_predict(columns, outputs) bind(c, name="house_predict")
                import c_double
                real(c_double), intent(in) :: columns(*)
                real(c_double), intent(out) :: outputs(*)
            end subroutine
        end interface
        real(c_double) :: outputs(2)
        call house_predict([80d0, 3d0, 1d0], outputs)
        print *, outputs
        end program
        """,
        encoding="utf-8",
    )
    run(["gfortran", "main.f90", "house.c", "-o", "main"], tmp_path)
    np.testing.assert_allclose(list(map(float, run([tmp_path / "main"], tmp_path).split())), targets, 1e-5)


@needs("size")
@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("name", ["network", "classic", "table-values", "table-ensemble"])
def test_the_head_states_flash_and_ram(name, compiler, tmp_path):
    export(load_any(STORED / f"version-2/{name}.mlp"), path := tmp_path / "m.c")
    constants, code, stack = stated_needs(path)
    found_constants, found_code, found_stack, variables = measured_needs(path, [compiler, "-Os"])
    assert abs(found_constants - constants) < 600
    assert (constants + code) / 2.5 < found_constants + found_code <= constants + code
    assert found_stack <= stack < found_stack + 1024
    assert variables == 0
    undefined = set(run(["nm", "--undefined-only", "--format=just-symbols", "measured.o"], tmp_path).split())
    assert undefined <= {"exp", "floor", "floorf", "rintf", "sinf", "sqrt", "memcpy", "memset"}
