"""Models that were released must open whole, and score as they did.

`released/format1.npz` is the default recipe with N = R = 2, trained on 12 speakers of the synthetic demo corpus.
`released/format1.json` has its scores for the recordings and trials below.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from commands import write_trials, write_voice

from ivlib.corpora.manifests import read_corpus
from ivlib.corpora.trials import read_trials
from ivlib.numerics.backend import Scoring
from ivlib.system.inference import score
from ivlib.system.model import FORMAT_VERSION, Model

RELEASED = Path(__file__).parent / "released"
SCORINGS = {"own": None, "cosine": Scoring("cosine", "zt"), "svm": Scoring("svm", "as")}


def scores_of(model, folder):
    for speaker, session in np.ndindex(3, 2):
        write_voice(folder / f"audio/{speaker}/{session}.wav", 200 + speaker, session, seconds=10, rate=8000)
    manifest, trials = read_corpus(folder / "audio"), read_trials(write_trials(folder / "trials", folder / "audio"))
    return {name: score(model, manifest, trials, scoring) for name, scoring in SCORINGS.items()}


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_model_scores_as_it_did(version, tmp_path):
    expected = json.loads((RELEASED / f"format{version}.json").read_text())
    for name, found in scores_of(Model.load(RELEASED / f"format{version}.npz"), tmp_path).items():
        np.testing.assert_allclose(found, expected[name], atol=0.05 * np.std(expected[name]), err_msg=name)
