"""Make up for two gaps in calamine's reading of OpenDocument spreadsheets."""

from __future__ import annotations

import datetime
import re

from mlpcore.tables.reading.archives import archive_with, replaced

_CONTENT = "content.xml"
_MANY_EMPTY_ROWS = re.compile(
    rb'number-rows-repeated="\d{5,}"(?=[^>]*(?:/>|>\s*(?:<table:table-cell[^>]*/>\s*)*</table:table-row>))'
)
_DURATION = re.compile(r"(-?)PT(\d{1,6})H(\d\d)M(\d\d(?:\.\d+)?)S")


def without_long_gaps(data: bytes) -> bytes:
    """The workbook with each run of 10,000 or more empty rows as one row. Other kinds stay as they are.

    calamine loads every sheet at once, each as the whole rectangle around its cells.
    """
    if not (archive := archive_with(data, _CONTENT)):
        return data
    content = _MANY_EMPTY_ROWS.sub(b'number-rows-repeated="1"', archive.read(_CONTENT))
    return replaced(archive, _CONTENT, content)


def as_duration(text: str) -> datetime.timedelta | str:
    """calamine leaves a duration of a day or more as it is stored, such as PT26H10M00S."""
    if not (match := _DURATION.fullmatch(text)):
        return text
    length = datetime.timedelta(hours=int(match[2]), minutes=int(match[3]), seconds=float(match[4]))
    return -length if match[1] else length
