"""The report's charts, as inline SVG."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from mlpcore.base.text import counted
from mlpcore.history import History
from mlpcore.network.mlp import MLP
from mlpcore.report.markup import Html, tag

WIDTH, HEIGHT = 520, 320
LEFT, RIGHT, TOP, BOTTOM = 78, WIDTH - 32, 24, HEIGHT - 46  # the edges of the plotting area
CHARACTER_WIDTH = 8
MAX_POINTS = 2000
MAX_BINS = 60  # along each axis
FEWEST_IN_GROUP = 15  # rows
MAX_NEURONS = 7  # drawn for a layer


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` onto pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float
    log: bool = False

    @classmethod
    def around(cls, values: np.ndarray, start: float, end: float, *, log: bool = False) -> Axis:
        low, high = float(values.min()), float(values.max())
        if log:
            return cls(low / 1.15, high * 1.15, start, end, log)
        margin = (high - low) * 0.03 or abs(low) * 0.5 or 1
        return cls(low - margin, high + margin, start, end)

    def place(self, values: np.ndarray | float) -> np.ndarray:
        warp = np.log if self.log else np.asarray
        share = (warp(values) - warp(self.low)) / (warp(self.high) - warp(self.low))
        return np.round(self.start + share * (self.end - self.start), 1)

    def ticks(self, least_step: float = 0) -> list[float]:
        """A handful of round values."""
        if self.log:
            powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)))
            ticks = [m * 10.0**power for power in powers for m in ((1, 2, 5) if len(powers) <= 3 else (1,))]
            return [tick for tick in ticks if self.low <= tick <= self.high][:: 1 + len(powers) // 9]
        step = _round_step(max((self.high - self.low) / 8, least_step))
        return [i * step for i in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


def loss_curves(history: History) -> Html:
    """Training and validation loss by epoch, on a log scale if they span more than a factor of ten."""
    named = (("training", history.loss), ("validation", history.validation_loss))
    curves = {name: np.array(losses) for name, losses in named if losses}
    losses = np.concatenate(list(curves.values()))
    x = Axis.around(np.array([1, len(history.loss)]), LEFT, RIGHT)
    y = Axis.around(losses, BOTTOM, TOP, log=bool(0 < 10 * losses.min() < losses.max()))
    kept = (
        ""
        if history.best_epoch is None
        else f" (the dashed line is the kept one, {history.best_epoch + 1:,})"
    )
    parts = frame(x, y, f"epoch{kept}", "loss", least_x_step=1)
    for i, (name, curve) in enumerate(curves.items()):
        shown = _spread(len(curve))
        xs, ys = x.place(shown + 1), y.place(curve[shown])
        parts.append(polyline(xs, ys, name))
        parts.append(tag("circle", cx=xs[-1], cy=ys[-1], r=3, class_=name))
        parts.append(tag("text", name, x=RIGHT - 76 * i, y=12, text_anchor="end", class_=name))
    if history.best_epoch is not None:
        at = x.place(history.best_epoch + 1)
        parts.append(tag("line", x1=at, x2=at, y1=TOP, y2=BOTTOM, class_="guide"))
    return svg("Loss by epoch", parts)


def histogram(actual: np.ndarray, predicted: np.ndarray) -> Html:
    """Predictions against the true values, about the line on which they would be perfect.

    The rows are counted in bins with round edges, so that the page holds no row's own value.
    """
    pairs = np.array([actual, predicted])[:, np.isfinite(actual) & np.isfinite(predicted)]
    width = _round_step(max(np.ptp(pairs), np.abs(pairs).max() * 1e-9) / MAX_BINS or 1)
    bins = np.floor(pairs / width).astype(np.int64)
    first, n_bins = int(bins.min()) - 1, int(np.ptp(bins)) + 3
    counts = np.bincount((bins[0] - first) * n_bins + bins[1] - first)
    edges = (first + np.arange(n_bins + 1)) * width
    x, y = Axis(edges[0], edges[-1], LEFT, RIGHT), Axis(edges[0], edges[-1], BOTTOM, TOP)
    xs, ys, cells = x.place(edges), y.place(edges), []
    for cell in np.flatnonzero(counts).tolist():
        i, j = divmod(cell, n_bins)
        size = {"width": f"{xs[i + 1] - xs[i]:.1f}", "height": f"{ys[j] - ys[j + 1]:.1f}"}
        shade = (
            f"{0.15 + 0.85 * (counts[cell] / counts.max()) ** 0.5:.2f}"  # the root keeps lone rows visible
        )
        title = tag("title", counted(int(counts[cell]), "row"))
        cells.append(tag("rect", title, x=xs[i], y=ys[j + 1], **size, opacity=shade))
    ideal = tag("line", x1=LEFT, y1=BOTTOM, x2=RIGHT, y2=TOP, class_="guide")
    grid = frame(x, y, "actual (a stronger colour means more rows)", "predicted")
    return svg("Predicted against actual values", [*grid, tag("g", *cells, class_="bins"), ideal])


def residuals(actual: np.ndarray, predicted: np.ndarray) -> Html:
    """The median error, and the band that holds 80% of errors, for groups of rows with like predictions."""
    pairs = np.array([predicted, actual - predicted])[:, np.isfinite(actual) & np.isfinite(predicted)]
    n_groups = min(pairs.shape[1] // FEWEST_IN_GROUP, 20)
    if n_groups < 2:
        return tag("p", "There are too few rows to draw them.")
    groups = np.array_split(pairs[:, pairs[0].argsort()], n_groups, axis=1)
    centres = _coarse(np.array([own[0].mean() for own in groups]))
    bands = _coarse(np.array([np.quantile(own[1], [0.1, 0.5, 0.9]) for own in groups]).T)
    x, y = Axis.around(centres, LEFT, RIGHT), Axis.around(np.append(bands, 0), BOTTOM, TOP)
    xs, (low, middle, high), zero = x.place(centres), y.place(bands), y.place(0)
    band = tag("polygon", points=_points(np.append(xs, xs[::-1]), np.append(low, high[::-1])), class_="band")
    guide = tag("line", x1=LEFT, x2=RIGHT, y1=zero, y2=zero, class_="guide")
    parts = frame(x, y, "predicted", "actual less predicted: the median, and 80% of rows")
    return svg("Residuals by predicted value", [*parts, band, guide, polyline(xs, middle)])


def _coarse(values: np.ndarray) -> np.ndarray:
    """Rounded to about a hundredth of their range, since a quantile may be one row's own."""
    step = _round_step(np.ptp(values) / 100 or np.abs(values).max() / 100 or 1)
    return np.round(values / step) * step


def polyline(xs: np.ndarray, ys: np.ndarray, style: str = "training") -> Html:
    return tag("polyline", points=_points(xs, ys), class_=style)


def _points(xs: np.ndarray, ys: np.ndarray) -> str:
    return " ".join(map("{},{}".format, xs, ys, strict=False))


def network_diagram(network: MLP) -> Html:
    """The layers as columns of neurons. A wide layer shows a few, with a gap for the rest."""
    columns, parts = [], []
    roles = ("inputs", *network.activations, network.output)
    for x, size, role in zip(
        np.linspace(50, WIDTH - 50, len(roles)).round(), network.sizes, roles, strict=True
    ):
        slots = min(size, MAX_NEURONS)
        ys = [146 + 36 * (i - (slots - 1) / 2) for i in range(slots)]
        if size > slots:
            parts += [tag("circle", cx=x, cy=146 + dy, r=1.5, class_="gap") for dy in (-7, 0, 7)]
            del ys[slots // 2]
        columns.append([(x, y) for y in ys])
        parts.append(tag("text", f"{size:,}", x=x, y=HEIGHT - 30, text_anchor="middle", class_="size"))
        parts.append(tag("text", role, x=x, y=HEIGHT - 12, text_anchor="middle"))
    pairs = (pair for layers in pairwise(columns) for pair in product(*layers))
    wires = tag("path", d="".join(f"M{x1} {y1}L{x2} {y2}" for (x1, y1), (x2, y2) in pairs), class_="wires")
    neurons = [tag("circle", cx=x, cy=y, r=9, class_="neuron") for column in columns for x, y in column]
    return svg(f"A network of layers {'-'.join(map(str, network.sizes))}", [wires, *neurons, *parts])


def frame(x: Axis, y: Axis, x_title: str, y_title: str, *, least_x_step: float = 0) -> list[Html]:
    """Grid lines, their values, and the axes' titles."""
    parts = [
        tag("text", x_title, x=(LEFT + RIGHT) // 2, y=HEIGHT - 6, text_anchor="middle"),
        tag("text", y_title, x=LEFT, y=12),
    ]
    x_ticks = x.ticks(least_x_step)
    longest = max((len(f"{tick:,.7g}") for tick in x_ticks), default=0)
    for tick in x_ticks[:: 1 + len(x_ticks) * longest * CHARACTER_WIDTH // (RIGHT - LEFT)]:
        at = x.place(tick)
        parts.append(tag("line", x1=at, x2=at, y1=TOP, y2=BOTTOM))
        parts.append(tag("text", f"{tick:,.7g}", x=at, y=BOTTOM + 18, text_anchor="middle"))
    for tick in y.ticks():
        at = y.place(tick)
        parts.append(tag("line", x1=LEFT, x2=RIGHT, y1=at, y2=at))
        parts.append(tag("text", f"{tick:,.7g}", x=LEFT - 8, y=at + 4, text_anchor="end"))
    return parts


def _round_step(rough: float) -> float:
    """The next of 1, 2 and 5 times a power of ten."""
    unit = 10.0 ** math.floor(math.log10(rough))
    return next(unit * m for m in (1, 2, 5, 10) if unit * m >= rough)


def _spread(n: int) -> np.ndarray:
    """At most MAX_POINTS evenly spaced indices below `n`."""
    return np.linspace(0, n - 1, min(n, MAX_POINTS)).round().astype(int)


def svg(description: str, parts: list[Html]) -> Html:
    return tag("svg", *parts, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=description)
