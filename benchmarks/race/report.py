"""A race's record as Markdown: a table for each task, start-up times, and every contestant's details."""

from ..timing import format_seconds, format_table
from .contestants import CONTESTANTS
from .verdict import COLD_START_TARGET, IMPORT_TARGET, judge, outcome, peak_share
from .workloads import MANY_ROWS, ONE_ROW, TRAIN, Workload

TITLES = {
    TRAIN: "Training: time a step (final loss)",
    ONE_ROW: "Predicting one row: time a call",
    MANY_ROWS: "Predicting many rows: time a row",
}


def format_report(workloads: list[Workload], record: dict) -> str:
    parts = [_heading(record)]
    for is_random in (False, True):
        for task, title in TITLES.items():
            group = [w for w in workloads if w.task == task and w.name.startswith("shape-") == is_random]
            if group:
                note = f", random shapes from seed {record['seed']}" if is_random else ""
                parts += [f"### {title}{note}", _task_table(group, record), _tally(group, record)]
    if record["cold_start"]:
        parts += ["### Cold start: new process, import, train 8-16-1, predict", _startup_table(record)]
    return "\n\n".join(filter(None, parts)) + "\n"


def format_details(workloads: list[Workload], record: dict) -> str:
    header = ["Workload", "Contestant", "1 thread", "2 threads", "Loss or error", "FMA peak", "Peak memory"]
    rows = [
        [
            workload.key,
            name,
            *(_time(entry["by_threads"].get(threads)) for threads in "12"),
            f"{entry['mark']:.3g}",
            _share(workload, entry, record),
            f"{entry['megabytes']:.0f} MB",
        ]
        for workload in workloads
        for name, entry in record["results"][workload.key].items()
    ]
    return format_table(header, rows) + "\n"


def _heading(record: dict) -> str:
    engine = f", {record['isa']}, FMA peak {record['peak_gflops']:.0f} GFLOP/s" if record["isa"] else ""
    versions = ", ".join(f"{name} {version}" for name, version in record["versions"].items())
    missing = [f"\n- {name}: {reason}" for name, reason in record["missing"].items()]
    return f"{record['machine']}{engine}. {versions}.{''.join(missing)}"


def _time(seconds: float | None) -> str:
    return format_seconds(seconds) if seconds else ""


def _share(workload: Workload, entry: dict, record: dict) -> str:
    return f"{peak_share(workload, entry['seconds'], record):.0%}" if record["peak_gflops"] else ""


def _cell(workload: Workload, name: str, record: dict) -> str:
    entry = record["results"][workload.key].get(name)
    if entry is None:
        return "missing" if name in record["missing"] or workload.data in record["missing"] else ""
    return _time(entry["seconds"]) + (f" ({entry['mark']:.3g})" if workload.task == TRAIN else "")


def _task_table(workloads: list[Workload], record: dict) -> str:
    names = [name for name in CONTESTANTS if any(_cell(w, name, record) for w in workloads)]
    header = ["Workload", "Network", *names, "Ratio", "Target", "FMA peak", "Memory: ours, peer", "Result"]
    rows = []
    for workload in workloads:
        recipe = f", {workload.optimizer}, batch {workload.batch_size}" if workload.task == TRAIN else ""
        cells = [_cell(workload, name, record) for name in names]
        rows.append([workload.name, workload.network + recipe, *cells, *_verdict_cells(workload, record)])
    return format_table(header, rows)


def _verdict_cells(workload: Workload, record: dict) -> list[str]:
    verdict, entries = judge(workload, record), record["results"][workload.key]
    if verdict is None:
        return [""] * 5
    memory = f"{entries['mlpcore']['megabytes']:.0f}, {entries[verdict.peer]['megabytes']:.0f} MB"
    share = _share(workload, entries["mlpcore"], record)
    return [f"{verdict.ratio:.2f}x", verdict.target, share, memory, verdict.outcome]


def _tally(workloads: list[Workload], record: dict) -> str:
    outcomes = [verdict.outcome for workload in workloads if (verdict := judge(workload, record))]
    return f"{outcomes.count('met')} of {len(outcomes)} targets met." if outcomes else ""


def _startup_table(record: dict) -> str:
    times = record["cold_start"]
    rows = [[name, _time(seconds), "", "", ""] for name, seconds in times.items()]
    if "mlpcore" in times:
        for row in rows:
            if row[0] != "mlpcore":
                ratio = times[row[0]] / times["mlpcore"]
                row[2:] = f"{ratio:.1f}x", f"{COLD_START_TARGET}x", outcome(ratio >= COLD_START_TARGET)
    if seconds := record["import_seconds"]:
        result = outcome(seconds < IMPORT_TARGET)
        rows.append(["mlpcore's import, after NumPy's", _time(seconds), "", _time(IMPORT_TARGET), result])
    return format_table(["Contestant", "Time", "Ratio", "Target", "Result"], rows)
