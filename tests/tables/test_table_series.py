"""Quotes come out oldest first, and windows and splits let nothing leak from the future."""

import numpy as np
import pandas as pd
import pytest

from mlpcore.base.splitting import held_at_random, held_latest
from mlpcore.tables import TableError, read_quotes, windows

YAHOO = """Date,Open,High,Low,Close,Adj Close,Volume
2020-02-12,1001,1004,1000,1002,900,5000
2020-02-13,1011,1014,1010,1012,910,6000
2020-02-14,null,null,null,null,null,null
"""
OLD_NASDAQ = """"date","close","volume","open","high","low"
"16:00","1,012.00","6,100","1,011.00","1,014.00","1,010.00"
"2020/02/13","1012.0000","6000.0000","1011.0000","1014.0000","1010.0000"
"2020/02/12","1002.0000","5000.0000","1001.0000","1004.0000","1000.0000"
"""
NEW_NASDAQ = """Date, Close/Last, Volume, Open, High, Low
02/13/2020, $1012, 6000, $1011, $1014, $1010
02/13/2020, $1012, 6000, $1011, $1014, $1010
02/12/2020, $1002, 5000, $1001, $1004, $1000
"""


@pytest.mark.parametrize("text", [YAHOO, OLD_NASDAQ, NEW_NASDAQ], ids=["Yahoo", "old Nasdaq", "new Nasdaq"])
def test_downloads(tmp_path, text):
    (tmp_path / "q.csv").write_text(text)
    with pytest.warns(UserWarning, match="skipped 1 row"):
        quotes = read_quotes(tmp_path / "q.csv")
    assert list(quotes.index.strftime("%F")) == ["2020-02-12", "2020-02-13"]
    assert list(quotes) == ["open", "high", "low", "close", "volume"]
    assert quotes.to_numpy().tolist() == [[1001, 1004, 1000, 1002, 5000], [1011, 1014, 1010, 1012, 6000]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NEW_NASDAQ.replace("/13/", "/11/"), "date_order="),
        (NEW_NASDAQ.replace("6000", "6001", 1), "another row with other figures"),
        (NEW_NASDAQ.replace("$1001", "$0"), "row 4"),
        (YAHOO.replace("Volume", "Size"), "no column 'volume'"),
    ],
    ids=["date order", "conflict", "zero price", "no volume"],
)
def test_refused_quotes(tmp_path, text, message):
    (tmp_path / "q.csv").write_text(text)
    with pytest.raises(TableError, match=message):
        read_quotes(tmp_path / "q.csv")


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York"])
@pytest.mark.parametrize("ticker_first", [False, True])
def test_yfinance_quotes_keep_their_local_day(tmp_path, zone, ticker_first):
    days = pd.date_range("2024-03-08", periods=4, name="Date")
    names = pd.MultiIndex.from_product([["Close", "High", "Low", "Open", "Volume"], ["7203.T"]])
    frame = pd.DataFrame([[2.5, 3.5, 1.5, 2, 900]] * 4, days.tz_localize(zone), names)
    frame = frame.rename_axis(columns=["Price", "Ticker"])
    frame = frame.swaplevel(axis="columns") if ticker_first else frame
    frame.to_csv(tmp_path / "q.csv")
    frame.to_parquet(tmp_path / "q.parquet")
    frame.tz_localize(None).to_excel(tmp_path / "q.xlsx")
    for source in (frame, *tmp_path.iterdir()):
        quotes = read_quotes(source)
        assert list(quotes.index) == list(days)
        assert quotes.to_numpy().tolist() == [[2, 3.5, 1.5, 2.5, 900]] * 4


@pytest.mark.parametrize("horizon", [1, 3])
def test_windows(horizon):
    days = windows(np.arange(100).reshape(50, 2), 5, horizon=horizon)
    assert days.past[0].tolist() == np.arange(10).reshape(5, 2).tolist()
    assert (days.future == days.past[:, -1] + 2 * horizon).all() and days.future[-1, 1] == 99
    train, test = days.split(0.2)
    assert len(test) == 9
    assert train.future.max() == test.past[0].max()  # known when the first forecast is made


def test_too_few_rows_for_windows():
    with pytest.raises(ValueError, match="at least 6 rows"):
        windows(np.arange(5), 5)
    with pytest.raises(ValueError, match="too few"):
        windows(np.arange(6), 5).split()


def test_splits():
    classes = np.repeat([0, 1, 2], [900, 99, 1])
    assert np.bincount(classes[held_at_random(1000, 0.1, 0, classes)], minlength=3).tolist() == [90, 10, 0]
    times = np.random.default_rng(0).integers(30, size=1000)
    held = held_latest(times, 0.2)
    assert times[held].min() > times[~held].max() and 150 < held.sum() < 250
