"""Accuracy on LibriSpeech: a sixth of the utterance protocol's recordings, so that it takes under a minute."""

import os

import pytest

from ivlib.corpora.librispeech import utterance_protocol
from ivlib.corpora.protocol import cross_session_trials
from ivlib.numerics.metrics import summary
from ivlib.system.inference import score
from ivlib.system.recipes import recipe
from ivlib.system.training import train

pytestmark = pytest.mark.skipif(not os.environ.get("IVLIB_DATA"), reason="IVLIB_DATA does not name LibriSpeech")


def results(settings):
    training, test = (manifest[::6].reset_index(drop=True) for manifest in utterance_protocol()[:2])
    trials = cross_session_trials(test)
    return summary(score(train(training, settings), test, trials), trials["target"])


def test_the_default_recipe_is_accurate_and_calibrated():
    found = results(recipe())
    assert found["eer"] < 0.082  # a point above what the Opus-coded files give
    assert found["cllr"] < found["min_cllr"] + 0.1


def test_the_papers_recipe_is_accurate():
    assert results(recipe("paper", components=64, rank=100))["eer"] < 0.145
