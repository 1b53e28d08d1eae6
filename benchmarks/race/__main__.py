"""Race mlpcore against its peers, on Linux, and judge each result against its target.

Every contestant gets the same rows, first weights, optimizer, batch size and epochs, shuffled.
A workload in bfloat16 or int8 brings its float32 form along, since its verdict compares the two.
MNIST is read from $MLPCORE_TEST_DATA/mnist. Fashion-MNIST is read from $MLPCORE_FASHION_MNIST, or from
Debian's dataset-fashion-mnist. FANN is Debian's libfann-dev.
"""

import argparse
import json
from fnmatch import fnmatch
from importlib import metadata
from itertools import product
from pathlib import Path

from ..timing import describe_machine
from .contestants import CONTESTANTS, OURS
from .report import format_details, format_report
from .runner import race_cores, run_python, run_race
from .startup import time_cold_starts, time_import
from .workloads import (
    FULL,
    MANY_ROWS,
    ONE_ROW,
    PRECISIONS,
    TRAIN,
    Workload,
    named_workloads,
    random_workloads,
)

TASKS = {"train": TRAIN, "one": ONE_ROW, "many": MANY_ROWS, "start": None}
PACKAGES = ("numpy", "jax", "onnxruntime", "openvino", "torch", "scikit-learn")
ENGINE = f"""
import json
from mlpcore import engine
peaks = {{precision: max(engine.fma_peak(precision) for _ in range(3)) for precision in {PRECISIONS}}}
arithmetic = {{precision: engine.arithmetic_for(precision) for precision in peaks}}
print(json.dumps(dict(isa=engine.ISA, arithmetic=arithmetic, peaks=peaks)))
"""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.race", description=__doc__)
    add = parser.add_argument
    add("-w", "--workloads", nargs="+", metavar="NAME", help="such as classic or 'shape-*'; default: all")
    add("-c", "--contestants", nargs="+", choices=list(CONTESTANTS), help="default: all")
    add("-t", "--tasks", nargs="+", choices=list(TASKS), default=list(TASKS), help="default: all")
    add("-p", "--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS, help="default: all")
    add("--one-thread", action="store_true", help="skip the runs on two threads, which halves the time")
    add("--rounds", type=int, default=1, metavar="N", help="race N times, and keep everyone's best")
    add("--shapes", type=int, default=0, metavar="N", help="also race N random shapes")
    add("--seed", type=int, default=0, help="for the random shapes")
    earlier = parser.add_mutually_exclusive_group().add_argument
    earlier("--against", type=Path, metavar="JSON", help="time only mlpcore; reuse a race's shapes and peers")
    earlier("--show", type=Path, metavar="JSON", help="time nothing; report an earlier race")
    add("--details", action="store_true", help="also print each contestant's threads, peak share and memory")
    add("--json", type=Path, metavar="FILE", help="write the measurements")
    add("--markdown", type=Path, metavar="FILE", help="write the tables")
    add("--chart", type=Path, metavar="FILE", help="draw the named workloads, as .png or .svg")
    return parser.parse_args()


def open_record(options: argparse.Namespace) -> dict:
    if path := options.against or options.show:
        return json.loads(path.read_text())
    installed = {package.name: package.version for package in metadata.distributions()}
    return {
        "machine": describe_machine(),
        "threads": 1 if options.one_thread else len(race_cores()),
        "versions": {name: installed[name] for name in PACKAGES if name in installed},
        "shapes": options.shapes,
        "seed": options.seed,
        "missing": {},
        "first_loss": {},
        "results": {},
        "not_timed": {},
        "cold_start": {},
        "import_seconds": None,
    }


def choose_workloads(options: argparse.Namespace, record: dict) -> list[Workload]:
    workloads = named_workloads() + random_workloads(record["shapes"], record["seed"])
    chosen = [
        workload
        for workload in workloads
        if workload.task in map(TASKS.get, options.tasks)
        and workload.precision in options.precisions
        and any(fnmatch(workload.name, pattern) for pattern in options.workloads or ["*"])
        and (not options.show or workload.key in record["results"])
    ]
    float32 = {workload.in_float32.key for workload in chosen}
    return [w for w in workloads if w.key in float32] + [w for w in chosen if w.precision != FULL]


def measure(options: argparse.Namespace, workloads: list[Workload], record: dict) -> None:
    chosen = options.contestants or (OURS if options.against else CONTESTANTS)
    contestants = [name for name in CONTESTANTS if name in chosen]
    for name in contestants:
        record["missing"].pop(name, None)
        for workload, part in product(workloads, ("results", "not_timed")):
            record[part].get(workload.key, {}).pop(name, None)
    if (probe := run_python(["-c", ENGINE], 1)).returncode:
        raise SystemExit(probe.stderr)
    record["engine"] = json.loads(probe.stdout)
    for _ in range(options.rounds):
        run_race(workloads, contestants, record)
    if "start" in options.tasks and not options.workloads:
        record["cold_start"] |= time_cold_starts(contestants)
        record["import_seconds"] = time_import()


def main() -> None:
    options = parse_arguments()
    record = open_record(options)
    workloads = choose_workloads(options, record)
    if options.workloads and not workloads:
        raise SystemExit(f"No workload is named {' or '.join(options.workloads)}.")
    if not options.show:
        measure(options, workloads, record)
    if options.json:
        options.json.write_text(json.dumps(record, indent=1) + "\n")
    report = format_report(workloads, record)
    if options.details:
        report += "\n" + format_details(workloads, record)
    print(report, end="")
    if options.markdown:
        options.markdown.write_text(report, encoding="utf-8")
    if options.chart:
        from .chart import draw_chart

        draw_chart(workloads, record, options.chart)


if __name__ == "__main__":
    main()
