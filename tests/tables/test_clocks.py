"""Named time zones, against Arrow's own functions where it has its list of zones."""

import sys

import numpy as np
import pytest

from mlpcore.tables.clocks import instants_of, local_clock, zoned_text

pa, pc = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.compute")
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Arrow may not know the zones")

ZONES = ["UTC", "America/St_Johns", "America/New_York", "Europe/Dublin", "Asia/Tokyo"]
SECONDS = np.arange(1_704_067_200, 1_735_689_600, 2500)  # all through 2024, with both changes of the clocks


@pytest.mark.parametrize("unit", ["s", "us"])
@pytest.mark.parametrize("zone", ZONES)
def test_clocks_and_text(zone, unit):
    cells = pa.chunked_array([SECONDS, [None]], pa.timestamp("s", zone)).cast(pa.timestamp(unit, zone))
    for some in cells, cells[-1:], cells[:0]:
        assert local_clock(some).equals(pc.local_timestamp(some))
        assert zoned_text(some).equals(some.cast(pa.string()))


@pytest.mark.parametrize("zone", ZONES)
def test_instants(zone):
    local = pa.array(SECONDS, pa.timestamp("s"))
    expected = pc.assume_timezone(local, zone, ambiguous="earliest", nonexistent="latest").cast(pa.int64())
    np.testing.assert_array_equal(instants_of(SECONDS, zone), expected)
