"""One self-contained HTML page about a model: its metrics, losses, layers and mistakes."""

from __future__ import annotations

import base64
import io
from importlib.resources import files

import numpy as np

from mlpcore import metrics
from mlpcore.base.files import FilePath, atomic_write
from mlpcore.base.labels import label_indices
from mlpcore.model.model import Evaluation, Model
from mlpcore.report import charts
from mlpcore.report.markup import Html, tag

MAX_MISTAKES = 24
MAX_CONFUSIONS = 20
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
    title = "Recognising images" if model.encoding.kind == "images" else f"Predicting {model.target.name}"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("title", title),
        tag("style", Html(files(__name__).joinpath("style.css").read_text("utf-8"))),
    )
    summary = f"A {model.target.describe()}" + (f", measured on {measured_on}." if measured_on else ".")
    header = tag("header", tag("h1", title), tag("p", summary))
    page = tag("html", head, tag("body", header, tag("main", *_sections(model, evaluation))), lang="en")
    with atomic_write(path) as file:
        file.write(f"<!doctype html>\n{page}\n".encode())


def _sections(model: Model, evaluation: Evaluation) -> list[Html]:
    scores, history = evaluation.metrics, model.network.history
    remarks = tag("p", " ".join(metrics.remarks(scores)))
    sections = [_section("Metrics", _cards(metrics.summary_table(scores)), remarks, wide=True)]
    if history is not None and history.loss:
        sections.append(_section("Loss", charts.loss_curves(history)))
    sections.append(_section("Network", charts.network_diagram(model.network)))
    if model.labels is None:
        actual = np.asarray(evaluation.data.answers, np.float64)
        sections.append(_section("Predicted against actual", charts.scatter(actual, evaluation.outputs)))
    else:
        if scores["confusion_matrix"] is not None:
            sections.append(_confusion(scores))
        sections.append(_section("Classes", _table(metrics.class_table(scores))))
        if evaluation.data.picture_shape is not None:
            sections.append(_section("Worst mistakes", _mistakes(model, evaluation), wide=True))
    inputs = tag("pre", *(Html(f"{tag('span', line)}\n") for line in model.encoding.describe()))
    return [*sections, _section("Inputs", inputs, wide=True)]


def _section(title: str, *content: Html, wide: bool = False) -> Html:
    return tag("section", tag("h2", title), *content, class_="wide" if wide else "")


def _cards(table: metrics.Table) -> Html:
    cards = (
        tag("div", tag("span", name), tag("strong", ours), tag("span", f"baseline {baseline}"))
        for name, ours, baseline in table[1:]
    )
    return tag("div", *cards, class_="cards")


def _table(table: metrics.Table) -> Html:
    header = tag("tr", *(tag("th", cell) for cell in table[0]))
    return tag("table", header, *(tag("tr", *(tag("td", cell) for cell in row)) for row in table[1:]))


def _confusion(scores: metrics.Metrics) -> Html:
    """The matrix, shaded by each row's share; with too many classes for that, its largest mistakes."""
    labels, matrix = scores["labels"], np.array(scores["confusion_matrix"])
    if len(labels) > metrics.MAX_SHOWN_LABELS:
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
    return _section("Confusion matrix", table, legend, wide=len(labels) > 12)


def _mistakes(model: Model, evaluation: Evaluation) -> Html:
    """The wrongly read images whose true class got the least probability."""
    data, labels = evaluation.data, model.labels
    assert data.answers is not None and labels is not None
    truth, predicted = label_indices(data.answers, labels), metrics.winners(evaluation.outputs)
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
