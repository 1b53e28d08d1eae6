"""Run a model on a file that may not fit in memory."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from mlpcore.base.encoded import Encoded
from mlpcore.extras import require
from mlpcore.metrics.intervals import MEASURED
from mlpcore.model.evaluation import Evaluation
from mlpcore.model.model import Model

if TYPE_CHECKING:
    from mlpcore.tables.encoding import TableEncoding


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
    """As `Model.judge`. Of a table, only the answers, weights and outputs are kept."""
    if model.encoding.kind != "table":
        return model.judge(*pieces, threads=threads)
    parts = [(model.outputs(data, threads=threads), data.answers, data.weights) for data in pieces]
    outputs, answers, weights = (
        None if own[0] is None else np.concatenate(own) for own in zip(*parts, strict=True)
    )
    del parts
    assert outputs is not None
    data = Encoded(np.empty((len(outputs), 0), np.float32), answers=answers, weights=weights)
    return Evaluation.of(model.targets, data, outputs, margin=MEASURED, split=None, groups=None)
