"""Pickles that release 0.1.0 wrote must open, answer the same and train on the same in every later release.

That release wrote version-1/pickles/ by running pickles.py. Never rewrite them: if this test fails, the
change breaks pickles that people have saved, perhaps by moving a class whose module they name.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pickles
import pytest

FOLDER = Path(__file__).parent / "version-1" / "pickles"


def assert_same(answers, expected):
    assert answers["facts"] == expected["facts"]
    for ours, theirs in zip(answers["numbers"], expected["numbers"], strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator LabelBinarizer", "ignore:.*converge")
@pytest.mark.parametrize("kind", pickles.KINDS)
def test_opens_answers_and_resumes_the_same(kind):
    if kind in pickles.ESTIMATORS:
        pytest.importorskip("sklearn")
    expected = json.loads((FOLDER / "answers.json").read_text())[kind]
    assert expected["opened"]["numbers"][0] != expected["resumed"]["numbers"][0]  # training does go on
    thing = pickle.loads((FOLDER / f"{kind}.pickle").read_bytes())
    assert_same(pickles.answers(kind, thing), expected["opened"])
    pickles.resume(kind, thing)
    assert_same(pickles.answers(kind, thing), expected["resumed"])
