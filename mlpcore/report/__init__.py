"""One self-contained HTML page about a model: its metrics, networks and mistakes."""

from __future__ import annotations

import base64
import io
from importlib.resources import files

import numpy as np

from mlpcore.base.files import FilePath, atomic_write
from mlpcore.base.labels import label_indices
from mlpcore.base.text import counted
from mlpcore.history import History
from mlpcore.metrics import Metrics, formatting
from mlpcore.metrics.thresholds import Decisions
from mlpcore.metrics.values import as_values
from mlpcore.model.evaluation import Evaluation
from mlpcore.model.model import Model
from mlpcore.report import charts, decisions
from mlpcore.report.markup import Html, tag

MAX_MISTAKES = 24
MAX_CONFUSIONS = 20
MAX_COLUMNS = 20
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"  # no scripts, no requests


def write_report(
    model: Model, path: FilePath, evaluation: Evaluation | None = None, *, measured_on: str = ""
) -> None:
    """Write the page for an `evaluation` from `model.judge`, by default the one of `fit`'s held-out rows."""
    if evaluation is None:
        evaluation, measured_on = model.held_out, measured_on or "the held-out rows"
    if evaluation is None:
        raise ValueError(
            "the model has no held-out rows: pass model.judge(model.encode(data, labelled=True))"
        )
    names = " and ".join(target.name for target in model.targets)
    title = "Recognising images" if model.encoding.kind == "images" else f"Predicting {names}"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("title", title),
        tag("style", Html(_style())),
    )
    tasks = " and a ".join(target.describe() for target in model.targets)
    summary = f"A {tasks}" + (f", measured on {measured_on}." if measured_on else ".")
    if evaluation.is_sample:
        summary += (
            f" The charts and thresholds are from {counted(len(evaluation.outputs), 'row')} picked at random."
        )
    header = tag("header", tag("h1", title), tag("p", summary))
    page = tag("html", head, tag("body", header, tag("main", *_sections(model, evaluation))), lang="en")
    with atomic_write(path) as file:
        file.write(f"<!doctype html>\n{page}\n".encode())


def model_html(model: Model) -> Html:
    """A model for a notebook: its scores if it still has them, its columns' importance and its networks."""
    tasks = " and a ".join(target.describe() for target in model.targets)
    scores = [] if model.held_out is None else _scores(model.held_out)
    return _fragment(tag("h2", f"A {tasks}"), tag("main", *scores, *_importance(model), *_networks(model)))


def history_html(history: History) -> Html:
    """Loss curves for a notebook."""
    is_drawable = history.loss and np.isfinite([*history.loss, *history.validation_loss]).all()
    return _fragment(*([charts.loss_curves(history)] if is_drawable else []), tag("p", repr(history)))


def _style() -> str:
    return files(__name__).joinpath("style.css").read_text("utf-8")


def _fragment(*content: Html) -> Html:
    """The page's style is nested under one class, so that it leaves the notebook's own alone."""
    nested = _style().replace(":root {", "& {").replace("body {", "& {")
    style = tag("style", Html(f".mlpcore {{ {nested} }}"))
    # A notebook would otherwise typeset what lies between two dollar signs in the user's names.
    return tag("div", style, *content, class_="mlpcore tex2jax_ignore mathjax_ignore")


def _scores(evaluation: Evaluation) -> list[Html]:
    sections = []
    for name, own in formatting.by_target(evaluation.metrics):
        remarks = tag("p", " ".join(formatting.remarks(own)))
        sections.append(_section(_titled("Metrics", name), _cards(own), remarks, wide=True))
    if split := formatting.split_remarks(evaluation.metrics):
        sections.append(_section("How it was scored", *(tag("p", line) for line in split), wide=True))
    return sections


def _sections(model: Model, evaluation: Evaluation) -> list[Html]:
    figures = formatting.by_target(evaluation.metrics)
    sections = [*_scores(evaluation), *_importance(model), *_networks(model)]
    answers = np.asarray(evaluation.data.answers).reshape(len(evaluation.outputs), -1)
    for (name, own), actual, (_, outputs) in zip(
        figures, answers.T, model.by_target(evaluation.outputs), strict=True
    ):
        if own["task"] == "regression":
            chart = charts.histogram(as_values(actual), outputs)
            sections.append(_section(_titled("Predicted against actual", name), chart))
            chart = charts.residuals(as_values(actual), outputs)
            sections.append(_section(_titled("Residuals", name), chart))
        else:
            sections += [] if own["confusion_matrix"] is None else [_confusion(own, name)]
            sections.append(_section(_titled("Classes", name), _table(formatting.class_table(own))))
    for one in evaluation.decisions(model.targets):
        sections += _decisions(one, one.target.name if len(model.targets) > 1 else "")
    if evaluation.data.picture_shape is not None and model.labels is not None:
        sections.append(_section("Worst mistakes", _mistakes(model, evaluation), wide=True))
    inputs = tag("pre", *(Html(f"{tag('span', line)}\n") for line in model.encoding.describe()))
    return [*sections, _section("Inputs", inputs, wide=True)]


def _importance(model: Model) -> list[Html]:
    if model.insights.importance is None:
        return []
    ranked = sorted(model.importance.items(), key=lambda pair: -pair[1])
    rows, most = [], max(ranked[0][1], 1e-9)
    for name, worth in ranked[:MAX_COLUMNS]:
        bar = tag("div", style=f"width: {max(worth, 0) / most:.1%}")
        figure = f"{round(worth, 3) + 0:.3f}"  # adding 0 drops the sign of -0
        rows.append(tag("tr", tag("td", name, title=name), tag("td", bar), tag("td", figure)))
    losses = sorted({"log loss" if target.labels else "1 - R²" for target in model.targets})
    legend = f"The rise in {' and '.join(losses)} on held-out rows when a column's effect is shuffled."
    if ranked[MAX_COLUMNS:]:
        legend += f" Not shown: {counted(len(ranked) - MAX_COLUMNS, 'lesser column')}."
    return [_section("Column importance", tag("table", *rows, class_="bars"), tag("p", legend))]


def _decisions(found: Decisions, target: str) -> list[Html]:
    label = (found.target.labels or ())[found.target.positive or 0]
    dot = f"The dot is the threshold in use, {found.target.threshold:g}. The dashed line is guessing."
    parts = {
        "ROC curve": (decisions.roc(found), dot),
        "Precision and recall": (decisions.precision_recall(found), dot),
        "Calibration": (decisions.calibration(found), "On the dashed line, probabilities come true."),
        "Thresholds": (_table(found.table()), f"A row is flagged as {label} from this probability upwards."),
    }
    return [_section(_titled(name, target), body, tag("p", text)) for name, (body, text) in parts.items()]


def _networks(model: Model) -> list[Html]:
    """An ensemble's members, or an only network's losses and layers."""
    if model.ensemble is not None:
        legend = tag("p", f"The model is {model.ensemble.describe()}, whose answers are weighted and added.")
        return [_section("Members", _table(model.ensemble.summary()), legend)]
    history = model.network.history
    losses = [_section("Loss", charts.loss_curves(history))] if history is not None and history.loss else []
    return [*losses, _section("Network", charts.network_diagram(model.network))]


def _titled(title: str, target: str) -> str:
    return f"{title}: {target}" if target else title


def _section(title: str, *content: Html, wide: bool = False) -> Html:
    return tag("section", tag("h2", title), *content, class_="wide" if wide else "")


def _cards(scores: Metrics) -> Html:
    header, *rows = formatting.summary_table(scores)
    cards = []
    for name, ours, interval, baseline in rows:
        below = [f"{header[2]} {interval}"] * (interval != "-") + [f"baseline {baseline}"]
        cards.append(tag("div", tag("span", name), tag("strong", ours), *(tag("span", one) for one in below)))
    return tag("div", *cards, class_="cards")


def _table(table: formatting.Table) -> Html:
    header = tag("tr", *(tag("th", cell) for cell in table[0]))
    return tag("table", header, *(tag("tr", *(tag("td", cell) for cell in row)) for row in table[1:]))


def _confusion(scores: Metrics, target: str) -> Html:
    """The matrix, shaded by each row's share; with too many classes for that, its largest mistakes."""
    labels, matrix = scores["labels"], np.array(scores["confusion_matrix"])
    if len(labels) > formatting.MAX_SHOWN_LABELS:
        np.fill_diagonal(matrix, 0)
        worst = (divmod(cell, len(labels)) for cell in np.argsort(-matrix, axis=None)[:MAX_CONFUSIONS])
        pairs = [[str(labels[i]), str(labels[j]), f"{matrix[i, j]:,}"] for i, j in worst if matrix[i, j]]
        return _section("Commonest confusions", _table([["actual", "predicted", "rows"], *pairs]))

    def cell(i: int, j: int) -> Html:
        share = (matrix[i, j] / max(1, matrix[i].sum())) ** 0.5  # the root keeps rare mistakes visible
        colour = f"background: rgb(var(--{'right' if i == j else 'wrong'}) / {0.55 * share:.2f})"
        return tag("td", f"{matrix[i, j]:,}" if matrix[i, j] else "", style=colour)

    places = range(len(labels))
    header = tag("tr", tag("th"), *(tag("th", label) for label in labels))
    rows = (tag("tr", tag("th", labels[i]), *(cell(i, j) for j in places)) for i in places)
    legend = tag("p", "Rows are the actual classes, and columns the predicted ones.")
    table = tag("table", header, *rows, class_="matrix")
    return _section(_titled("Confusion matrix", target), table, legend, wide=len(labels) > 12)


def _mistakes(model: Model, evaluation: Evaluation) -> Html:
    """The wrongly read images whose true class got the least probability."""
    data, labels = evaluation.data, model.labels
    assert data.answers is not None and labels is not None
    truth, predicted = label_indices(data.answers, labels), model.target.winners(evaluation.outputs)
    wrong = np.flatnonzero((truth != predicted) & (truth >= 0) & (predicted >= 0))
    if not len(wrong):
        return tag("p", "No image was taken for another class.")
    figures = []
    for i in wrong[np.argsort(evaluation.outputs[wrong, truth[wrong]], kind="stable")[:MAX_MISTAKES]]:
        caption = f"{labels[truth[i]]} read as {labels[predicted[i]]}"
        name = data.columns["file"][i] if "file" in data.columns else ""
        image = tag("img", src=_png_url(data.picture(i)), alt=caption, title=name)
        certainty = tag("small", f"{evaluation.outputs[i, predicted[i]]:.0%} sure")
        figures.append(tag("figure", image, tag("figcaption", caption, certainty)))
    return tag("div", *figures, class_="gallery")


def _png_url(picture: np.ndarray) -> str:
    from PIL import Image

    png = io.BytesIO()
    Image.fromarray(np.rint(255 - 255 * picture.clip(0, 1)).astype(np.uint8)).save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
