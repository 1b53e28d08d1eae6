"""Race the exported C against emlearn's, with the same networks, compiler and flags.

    pip install emlearn
    python -m benchmarks.c_export

Each contestant is a translation unit of its own, called a row at a time by one driver, which keeps the least
processor time of many alternating turns. emlearn enters twice: as it saves a network, and with its layer
function called on constant sizes. That is its "inline" form, whose generator fails in 0.23.2, less the
copies. Its answers stay in its own buffer.
"""

import argparse
import shutil
import subprocess
import tempfile
from pathlib import Path

import emlearn
import numpy as np
from emlearn.net import c_activation_function, c_generate_net_loadable

from benchmarks.timing import describe_machine, format_seconds, format_table
from mlpcore import MLP
from mlpcore.exchange import export

NETWORKS = (
    "4-8-3:relu:softmax",
    "8-16-1:relu:linear",
    "10-16-16-2:relu:linear",
    "20-50-30-5:tanh:softmax",
    "64-32-10:sigmoid:sigmoid",
    "32-64-64-1:relu:linear",
    "200-256-256-2:relu:softmax",
    "784-128-10:relu:softmax",
    "768-512-100:relu:softmax",
)
FLAGS = ("-O2", "-O3", "-O2 -march=native", "-O3 -march=native")
N_ROWS = 256  # too many for a branch predictor to learn
TOLERANCE = 1e-3  # emlearn writes each weight with six decimals

EMLEARN_NAMES = {"linear": "identity", "sigmoid": "logistic"}
FORMS = ("as_saved", "by_layer")
DRIVER = """
#include <stdio.h>
#include <time.h>
static float rows[N_ROWS][N_INPUTS], answers[N_ROWS][N_OUTPUTS];
void ours_predict(const float *, float *);
const float *peer(const float *);

static double seconds(int is_peer, int passes) {
    struct timespec start, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (int pass = 0; pass < passes; pass++)
        if (is_peer) for (int i = 0; i < N_ROWS; i++) peer(rows[i]);
        else for (int i = 0; i < N_ROWS; i++) ours_predict(rows[i], answers[i]);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return (end.tv_sec - start.tv_sec + 1e-9 * (end.tv_nsec - start.tv_nsec)) / passes;
}

int main(void) {
    if (fread(rows, sizeof rows, 1, stdin) != 1) return 1;
    float best[2] = {1e9f, 1e9f};
    const int passes = 1 + (int)(3e-4 / seconds(0, 1));
    for (int turn = 0; turn < 6 || clock() < CLOCKS_PER_SEC / 10; turn++) {
        const float own = (float)(seconds(turn % 2, passes) / N_ROWS);
        if (own < best[turn % 2]) best[turn % 2] = own;
    }
    fwrite(best, sizeof best, 1, stdout);
    fwrite(answers, sizeof answers, 1, stdout);
    for (int i = 0; i < N_ROWS; i++) fwrite(peer(rows[i]), sizeof answers[i], 1, stdout);
    return 0;
}
"""


def network_named(name: str) -> MLP:
    sizes, activation, output = name.split(":")
    network = MLP(list(map(int, sizes.split("-"))), activation=activation, output=output, seed=0)
    for layer in network.layers:
        layer.bias = np.random.default_rng(0).normal(0, 0.1, layer.weights.shape[1])
    return network


def write_sources(network: MLP, folder: Path) -> None:
    export(network, folder / "ours.c")
    activations = [EMLEARN_NAMES.get(layer.activation, layer.activation) for layer in network.layers]
    weights, biases = zip(*((layer.weights, layer.bias) for layer in network.layers), strict=True)
    model = c_generate_net_loadable(activations, weights, biases, "net")
    as_saved = f"eml_net_infer(&net, x, {network.sizes[0]}); return net_buf2;"
    by_layer, source = "", "x"
    for i, (activation, matrix) in enumerate(zip(activations, weights, strict=True)):
        layer = f"net_layer_{i}_weights, net_layer_{i}_biases, {c_activation_function(activation)}"
        target = f"net_buf{1 + i % 2}"
        by_layer += f"eml_net_forward({source}, {matrix.shape[0]}, {layer}, {target}, {matrix.shape[1]});"
        source = target
    for form, body in zip(FORMS, (as_saved, f"{by_layer} return {source};"), strict=True):
        code = f"{model}\nconst float *peer(const float *x) {{ {body} }}\n"
        (folder / f"{form}.c").write_text(code, encoding="utf-8")
    sizes = f"enum {{ N_ROWS = {N_ROWS}, N_INPUTS = {network.sizes[0]}, N_OUTPUTS = {network.sizes[-1]} }};"
    (folder / "driver.c").write_text(sizes + DRIVER, encoding="utf-8")


def race(network: MLP, folder: Path, compiler: list[str]) -> str:
    """mlpcore's time for a row, and its lead on emlearn's faster form and on the saved one.

    All answers are checked.
    """
    rows = np.random.default_rng(1).normal(size=(N_ROWS, network.sizes[0])).astype(np.float32)
    expected, times = network.predict(rows).ravel(), []
    subprocess.run([*compiler, "-c", "ours.c", "driver.c"], cwd=folder, check=True)
    for form in FORMS:
        link = [f"-I{emlearn.includedir}", "-w", f"{form}.c", "ours.o", "driver.o", "-lm", "-o", "race"]
        subprocess.run([*compiler, *link], cwd=folder, check=True)
        run = subprocess.run(folder / "race", input=rows.tobytes(), capture_output=True, check=True)
        numbers = np.frombuffer(run.stdout, np.float32)
        np.testing.assert_allclose(numbers[2:].reshape(2, -1), [expected, expected], atol=TOLERANCE)
        times.append(numbers[:2])
    ours, theirs = np.min(times, axis=0).tolist()
    return f"{format_seconds(ours)}, {theirs / ours:.1f}x ({times[0][1] / ours:.1f}x)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("networks", nargs="*", default=NETWORKS, help=f"such as {NETWORKS[0]}")
    parser.add_argument("--compilers", nargs="+", default=list(filter(shutil.which, ("gcc", "clang"))))
    arguments = parser.parse_args()
    print(f"{describe_machine()}; emlearn {emlearn.__version__}.")
    print("mlpcore's time for a row, and its lead on emlearn's faster form (and on emlearn as saved).")
    tables: dict[str, list[list[str]]] = {compiler: [] for compiler in arguments.compilers}
    for name in arguments.networks:
        with tempfile.TemporaryDirectory() as folder:
            write_sources(network := network_named(name), Path(folder))
            for compiler, table in tables.items():
                cells = [race(network, Path(folder), [compiler, *flags.split()]) for flags in FLAGS]
                table.append([name.replace(":", " "), *cells])
    for compiler, table in tables.items():
        print(f"\n{format_table([compiler, *FLAGS], table)}")


if __name__ == "__main__":
    main()
