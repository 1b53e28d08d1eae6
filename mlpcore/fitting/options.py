"""The options of `fit`, which are also the flags of `mlpcore train`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np

from mlpcore.base.checks import check_bool, check_choice, check_int, check_number
from mlpcore.base.options import declare
from mlpcore.base.wording import option_name
from mlpcore.tables.options import TableOptions

EFFORTS = ("quick", "default", "best")

_check_count = partial(check_int, least=1)
_check_share = partial(check_number, below=1)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    """A lone value stands for a list of one."""
    return (value,) if np.isscalar(value) else tuple(value)


def _check_sizes(name: str, sizes: Any) -> tuple[int, ...]:
    return tuple(_check_count(f"each size in {name}", size) for size in _as_tuple(sizes))


def _parse_sizes(text: str) -> list[int]:
    if not re.fullmatch(r"\s*\d+(\s*,\s*\d+)*\s*", text):
        raise ValueError(f"expected sizes such as 256,128, not {text!r}")
    return [int(size) for size in text.split(",")]


def _parse_image_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)(?:[xX](\d+))?", text)):
        raise ValueError(f"expected a size such as 28x28, not {text!r}")
    return int(match[1]), int(match[2] or match[1])


@dataclass(frozen=True)
class TrainingOptions:
    """The options for any data. None leaves the choice to the recipe."""

    effort: str | None = declare(
        "quick, default or best: how much time to spend on accuracy",
        "EFFORT",
        check=partial(check_choice, options=EFFORTS),
    )
    hidden: Sequence[int] | None = declare(
        "the hidden layers' sizes", "256,128", parse=_parse_sizes, check=_check_sizes
    )
    epochs: int | None = declare("passes over the data", "N", parse=int, check=_check_count)
    batch_size: int | None = declare("rows in a step", "N", parse=int, check=_check_count)
    learning_rate: float | None = declare(
        "the step size", "RATE", parse=float, check=partial(check_number, positive=True)
    )
    momentum: float | None = declare(
        "use SGD with this momentum, instead of Adam", "M", parse=float, check=_check_share
    )
    target_loss: float | None = declare(
        "stop once the training loss is this low", "LOSS", parse=float, check=check_number
    )
    validation: float | None = declare(
        "the share of rows to hold out; 0 for none", "SHARE", parse=float, check=_check_share
    )
    threshold: float | None = declare(
        "of two classes, predict the positive one from this probability",
        "P",
        parse=float,
        check=partial(_check_share, positive=True),
    )
    seed: int = declare(
        "the same seed gives the same model (default: 0)",
        "N",
        default=0,
        parse=int,
        check=partial(check_int, least=0, most=2**64),
    )
    threads: int | None = declare("default: as many as help", "N", parse=int, check=_check_count)


@dataclass(frozen=True)
class ImageOptions:
    """The options for images only."""

    classic: bool = declare("on/off pixels, sigmoids, one sample at a time", default=False, check=check_bool)
    handwriting: bool = declare(
        "clean, centre and distort handwritten symbols", default=False, check=check_bool
    )
    size: tuple[int, int] | None = declare(
        "resize every image, such as to 28x28", "WxH", parse=_parse_image_size
    )
    no_european_styles: bool = declare(
        "add no generated digits, such as a crossed 7, to yours", default=False, check=check_bool
    )


@dataclass(frozen=True)
class Options(TableOptions, ImageOptions, TrainingOptions):
    """All the keywords of `fit`."""

    @classmethod
    def of(cls, **given: Any) -> Options:
        """Check the user's keywords. None stands for the default."""
        known = {field.name: field for field in fields(cls)}
        checked: dict[str, Any] = {}
        for name, value in given.items():
            if name not in known:
                raise TypeError(f"fit has no option {name!r}; it has {', '.join(known)}")
            if value is not None:
                value = _as_tuple(value) if known[name].default == () else value
                check = known[name].metadata["check"]
                checked[name] = check(option_name(name), value) if check else value
        return cls(**checked)

    def check_suits(self, kind: str) -> None:
        """Refuse an option that "images" or "tables" would silently ignore."""
        owner, others = "images", fields(ImageOptions)
        if kind == "images":
            owner, others = "tables", fields(TableOptions)
        for field in others:
            value = getattr(self, field.name)
            if np.size(value) > 1 or value:
                raise ValueError(f"the option {option_name(field.name)} is for {owner}, not {kind}")
