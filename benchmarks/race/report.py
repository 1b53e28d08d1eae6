"""A race's record as Markdown: a table for each task, start-up times, and every contestant's details."""

from itertools import product

from ..timing import format_seconds, format_table
from .contestants import CONTESTANTS
from .verdict import COLD_START_TARGET, IMPORT_TARGET, is_sound, judge, outcome, peak_share, peer_times
from .workloads import BFLOAT16, FULL, INT8, MANY_ROWS, ONE_ROW, TRAIN, Workload

TITLES = {
    (TRAIN, FULL): "Training: time a step (final loss)",
    (TRAIN, BFLOAT16): "Training in bfloat16: time a step (final loss)",
    (ONE_ROW, FULL): "Predicting one row: time a call (largest error)",
    (MANY_ROWS, FULL): "Predicting many rows: time a row (largest error)",
    (MANY_ROWS, BFLOAT16): "Predicting many rows in bfloat16: time a row (RMS error over the spread)",
    (MANY_ROWS, INT8): "Predicting many rows in int8: time a row (RMS error over the spread)",
}


def format_report(workloads: list[Workload], record: dict) -> str:
    parts = [_heading(record)]
    for is_random, (kind, title) in product((False, True), TITLES.items()):
        group = [
            w for w in workloads if (w.task, w.precision) == kind and w.name.startswith("shape-") == is_random
        ]
        if group:
            note = f", random shapes from seed {record['seed']}" if is_random else ""
            parts += [f"### {title}{note}", _task_table(group, record), _tally(group, record)]
    if record["cold_start"]:
        parts += ["### Cold start: new process, import, train 8-16-1, predict", _startup_table(record)]
    return "\n\n".join(filter(None, parts)) + "\n"


def format_details(workloads: list[Workload], record: dict) -> str:
    header = ["Workload", "Contestant", "1 thread", "2 threads", "Loss or error", "Peak", "Peak memory"]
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
    engine, threads = record["engine"], record["threads"]
    machine = f"{record['machine']}, {engine['isa']}{', one thread' if threads == 1 else ''}"
    peaks = ", ".join(
        f"{precision} {peak * threads:.0f} (as {engine['arithmetic'][precision]})"
        for precision, peak in engine["peaks"].items()
    )
    versions = ", ".join(f"{name} {version}" for name, version in record["versions"].items())
    missing = [f"\n- {name}: {reason}" for name, reason in record["missing"].items()]
    return f"{machine}. Peaks in billions of operations a second: {peaks}. {versions}.{''.join(missing)}"


def _time(seconds: float | None) -> str:
    return format_seconds(seconds) if seconds else ""


def _share(workload: Workload, entry: dict, record: dict) -> str:
    return f"{peak_share(workload, entry['seconds'], record):.0%}"


def _cell(workload: Workload, name: str, record: dict) -> str:
    entry = record["results"].get(workload.key, {}).get(name)
    if entry is None:
        absent = name in record["missing"] or workload.data in record["missing"]
        return record["not_timed"].get(workload.key, {}).get(name, "missing" if absent else "")
    digits = 3 if workload.task == TRAIN else 1 if workload.precision == FULL else 2
    wrong = "" if is_sound(workload, entry) else ", wrong"
    return f"{_time(entry['seconds'])} ({entry['mark']:.{digits}g}{wrong})"


def _task_table(workloads: list[Workload], record: dict) -> str:
    names = [
        name for name in CONTESTANTS if any(_cell(w, name, record) not in ("", "missing") for w in workloads)
    ]
    lower = workloads[0].precision != FULL
    header = ["Workload", "Network", *names, *(["Our float32", "Best float32 peer"] if lower else [])]
    rows = []
    for workload in workloads:
        recipe = f", {workload.optimizer}, batch {workload.batch_size}" if workload.task == TRAIN else ""
        cells = [_cell(workload, name, record) for name in names]
        if lower:
            cells += _float32_cells(workload.in_float32, record)
        rows.append([workload.name, workload.network + recipe, *cells, *_verdict_cells(workload, record)])
    return format_table([*header, "Ratio", "Target", "Peak", "Memory: ours, peer", "Result"], rows)


def _float32_cells(workload: Workload, record: dict) -> list[str]:
    peers = peer_times(workload, record)
    peer = min(peers, key=peers.__getitem__, default=None)
    return [_cell(workload, "mlpcore", record), f"{peer} {_time(peers[peer])}" if peer else ""]


def _verdict_cells(workload: Workload, record: dict) -> list[str]:
    verdict = judge(workload, record)
    if verdict is None:
        return [""] * 5
    ours = record["results"][workload.key]["mlpcore"]
    memory = f"{ours['megabytes']:.0f}, {verdict.peer_entry['megabytes']:.0f} MB"
    return [f"{verdict.ratio:.2f}x", verdict.target, _share(workload, ours, record), memory, verdict.outcome]


def _tally(workloads: list[Workload], record: dict) -> str:
    outcomes = [v.outcome for workload in workloads if (v := judge(workload, record)) and v.is_judged]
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
