"""The README's chart: mlpcore's speed as a multiple of the fastest peer's, on each named workload."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..timing import format_seconds
from .verdict import Verdict, judge
from .workloads import FULL, MANY_ROWS, ONE_ROW, TRAIN, Workload, named_workloads

PANELS = {
    TRAIN: "Training, per step",
    ONE_ROW: "Predicting one row",
    MANY_ROWS: "Predicting many rows, per row",
}
NAMES = {
    "jax": "JAX",
    "onnxruntime": "ONNX Runtime",
    "onnxruntime-dynamic": "ONNX Runtime",
    "openvino": "OpenVINO",
    "pytorch-compiled": "PyTorch",
    "fann": "FANN",
    "pytorch": "PyTorch",
    "reference": "NumPy",
}
BLUE, GREY = "#2a6fbb", "#5c6670"


def draw_chart(workloads: list[Workload], record: dict, path: Path) -> None:
    figure = Figure(figsize=(11.5, 5.6), layout="constrained")
    panels = figure.subplot_mosaic([[TRAIN, ONE_ROW], [TRAIN, MANY_ROWS]], height_ratios=[1, 2])
    for task, title in PANELS.items():
        named = [w for w in workloads if w.task == task and w.target and w in named_workloads()]
        judged = [(w, verdict) for w in named if (verdict := judge(w, record)) and verdict.is_judged]
        _draw_panel(panels[task], judged, record)
        panels[task].set_title(title, loc="left", fontsize=11, fontweight="bold")
    figure.suptitle("mlpcore's speed over the fastest other library on each workload", fontsize=13)
    caption = f"{record['machine']}; float32 unless marked. The dashed line is equal speed."
    figure.supxlabel(caption, fontsize=9, color=GREY)
    figure.savefig(path, dpi=130)


def _draw_panel(axes: Axes, results: list[tuple[Workload, Verdict]], record: dict) -> None:
    labels = []
    for position, (workload, verdict) in enumerate(results):
        ours = format_seconds(record["results"][workload.key]["mlpcore"]["seconds"])
        theirs = format_seconds(verdict.peer_entry["seconds"])
        axes.barh(position, verdict.ratio, height=0.62, color=BLUE)
        ratio = axes.text(
            max(verdict.ratio, 1), position, f" {verdict.ratio:.1f}x", va="center", weight="bold"
        )
        note = f"  {ours}; {NAMES.get(verdict.peer, verdict.peer)} {theirs}"
        axes.annotate(note, (1, 0.5), xycoords=ratio, va="center", fontsize=8.5, color=GREY)
        batch = f", batch {workload.batch_size}" if workload.task == TRAIN else ""
        precision = "" if workload.precision == FULL else f", {workload.precision}"
        labels.append("-".join(map(str, workload.sizes)) + batch + precision)
    axes.axvline(1, color="black", linewidth=0.8, linestyle="--")
    axes.set_yticks(range(len(labels)), labels, fontsize=9)
    axes.set(xticks=[], xlim=(0, 2.4 * max((verdict.ratio for _, verdict in results), default=1)))
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
