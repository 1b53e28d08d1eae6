"""Run a model on a file that may not fit in memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from mlpcore.base.encoded import Encoded
from mlpcore.extras import require
from mlpcore.metrics.intervals import MEASURED
from mlpcore.metrics.summaries import RowSample
from mlpcore.model.evaluation import Evaluation, Tallies
from mlpcore.model.model import Model

if TYPE_CHECKING:
    from mlpcore.tables.encoding import TableEncoding

CHARTED_ROWS = 250_000
_CHARTED_OUTPUTS = 1 << 21  # many classes leave room for fewer rows


def pieces_of(
    model: Model,
    source: Any,
    *,
    labelled: bool = False,
    keep: Sequence[str] = (),
    threads: int | None = None,
    **reading: str | None,
) -> Iterator[Encoded]:
    """As `Model.encode`, for a path. A long table comes in several pieces, and images in one."""
    if model.encoding.kind != "table":
        return iter([model.encode(source, labelled=labelled, keep=keep, threads=threads, **reading)])
    require("pyarrow", extra="tables")
    from mlpcore.tables.pieces import encode_pieces

    encoding, labels = cast("TableEncoding", model.encoding), [target.labels for target in model.targets]
    return encode_pieces(encoding, source, labelled=labelled, labels=labels, keep=keep, **reading)


def judge_pieces(model: Model, pieces: Iterable[Encoded], threads: int | None) -> Evaluation:
    """As `Model.judge`. Of a table, only a sample of the answers, weights and outputs is kept, for charts."""
    if model.encoding.kind != "table":
        return model.judge(*pieces, threads=threads)
    tallies = Tallies(model.targets)
    sample = RowSample(min(CHARTED_ROWS, _CHARTED_OUTPUTS // model.network.sizes[-1]), n_strata=1)
    for data in pieces:
        tallies.add(data, outputs := model.outputs(data, threads=threads))
        columns = [own for own in (outputs, data.answers, data.weights) if own is not None]
        sample.add(np.zeros(len(outputs), np.int8), columns)
    chances, (outputs, answers, *weights) = sample.contents()
    data = Encoded(
        np.empty((len(outputs), 0), np.float32), answers=answers, weights=next(iter(weights), None)
    )
    return Evaluation(data, outputs, tallies.metrics(MEASURED), is_sample=bool((chances < 1).any()))
