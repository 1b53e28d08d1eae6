"""Free text, on generated sentences."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from mlpcore import Model, fit
from mlpcore.tables.features import inputs, words
from mlpcore.tables.options import TableOptions
from mlpcore.tables.table import Column
from mlpcore.tables.training_table import TrainingTable

RANDOM = np.random.default_rng(0)
FILLER = [f"w{i}" for i in range(40)]


def sentences(n, last=("",)):
    return [" ".join([*RANDOM.choice(FILLER, 7), last[i % len(last)]]) for i in range(n)]


REVIEWS = pd.DataFrame(
    {
        "review": sentences(400, ["good, not bad", "Bad. NOT good"]),
        "price": RANDOM.normal(size=400),
        "title": [None if i % 5 == 0 else text for i, text in enumerate(sentences(400))],
        "liked": ["yes", "no"] * 200,
    }
)


@pytest.fixture(scope="module")
def model():
    return fit(REVIEWS, "liked", epochs=20, hidden=[8], threads=1)


def hashes(text):
    column = Column("x", pa.chunked_array([[text]]), "t", np.arange(1))
    return words.count_words(column, ())[1].indices.tolist()


def encoded(texts, **options):
    table = TrainingTable({"x": texts}, np.linspace(0, 1, len(texts)), TableOptions(**options))
    encoding, own, values = table.encoding(table.usable)
    return encoding.columns[0], own.expand(values)


def test_the_inputs_are_sublinear_tf_idf():
    ours = encoded(REVIEWS.review.tolist())[1]
    theirs = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(REVIEWS.review)
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours @ ours.T, (theirs @ theirs.T).toarray(), atol=1e-5)


def test_hashes_never_change():
    wide = 0xCBF29CE484222325
    for letter in "né":
        wide = (wide ^ ord(letter)) * 0x100000001B3 % 2**64
    assert hashes("NE\u0301!") == [(wide ^ wide >> 32) * 0x9E3779B97F4A7C15 % 2**64 >> 32]


@pytest.mark.parametrize(
    ("text", "n_words"),
    [("", 0), ("?!", 0), ("Straße ПРИВЕТ", 2), ("बहुत अच्छा।", 2), ("很好吃。ok", 4), ("top👍", 2)],
)
def test_words_in_any_script(text, n_words):
    assert len(hashes(text)) == max(2 * n_words - 1, 0)
    assert hashes(text) == hashes(text.upper())


def test_which_columns_are_text():
    chinese = ["".join(map(chr, RANDOM.integers(0x4E00, 0x4E40, 12))) for _ in range(60)]
    assert encoded(chinese)[0].kind == encoded(sentences(60) * 2)[0].kind == "text"
    assert encoded(sentences(4) * 15)[0].kind == "category"
    assert encoded(["red car", "red van", 7, ""] * 5, text=["x"])[0].kind == "text"


def test_only_the_commonest_words_of_two_rows_are_kept(monkeypatch):
    texts = ["a b secret secret", "a b", "a c", "c"]
    assert encoded(texts, text=["x"])[0].words.hashes.tolist() == sorted(hashes("a b") + hashes("c"))
    monkeypatch.setattr(words, "MAX_WORDS", 1)
    assert encoded(texts, text=["x"])[0].words.hashes.tolist() == hashes("a")


def test_pairs_of_words_are_learned(model):
    new = REVIEWS[:50].assign(review=sentences(50, ["good not bad", "bad not good"]))
    assert (model.predict(new) == new.liked).all()


def test_every_form_of_the_rows_agrees(model, tmp_path, monkeypatch):
    expected = model.predict_proba(REVIEWS)
    REVIEWS[:150].to_csv(tmp_path / "a.csv", index=False)
    REVIEWS[150:].to_parquet(tmp_path / "b.parquet", index=False)
    np.testing.assert_allclose(
        model.predict_proba([tmp_path / "a.csv", tmp_path / "b.parquet"]), expected, atol=1e-5
    )
    for row in (0, 1):
        np.testing.assert_allclose(
            model.predict_proba(REVIEWS.iloc[row].to_dict())[0], expected[row], atol=1e-5
        )
    assert model.predict_proba(REVIEWS[:0]).shape == (0, 2)
    model.save(tmp_path / "m.mlp")
    for twin in (Model.load(tmp_path / "m.mlp"), pickle.loads(pickle.dumps(model))):
        assert twin.encoding == model.encoding
    monkeypatch.setattr(inputs, "_MOST_EXPANDED", 0)
    np.testing.assert_allclose(model.predict_proba(REVIEWS), expected, atol=1e-5)
