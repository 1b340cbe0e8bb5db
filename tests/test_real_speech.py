"""Accuracy and honesty on LibriSpeech's test speakers, with a share of the recordings, so that it is quick."""

import os

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

import ivlib
from benchmarks.rough import RATE, tune
from ivlib.corpora.audio import Recording, load
from ivlib.corpora.channels import channel
from ivlib.corpora.librispeech import utterance_protocol
from ivlib.corpora.protocol import cross_session_trials
from ivlib.system.recipes import recipe

pytestmark = pytest.mark.skipif(not os.environ.get("IVLIB_DATA"), reason="IVLIB_DATA does not name LibriSpeech")

BAND = signal.butter(6, [300, 3400], "bandpass", fs=RATE, output="sos")
DITHER = np.random.default_rng(0).normal(0, 3e-5, 3 * RATE // 2)
TIMES = np.arange(6 * RATE) / RATE
RINGING = (np.sin(2 * np.pi * 440 * TIMES) + np.sin(2 * np.pi * 480 * TIMES)) * (TIMES % 3 < 2)
# Waveform channels, of which training's simulation knows nothing. Each gives samples and their rate.
CHANNELS = {
    "telephone band": lambda x, key: (
        soxr.resample(soxr.resample(signal.sosfilt(BAND, x), RATE, 8000), 8000, RATE),
        RATE,
    ),
    "8 kHz file": lambda x, key: (soxr.resample(x, RATE, 8000), 8000),
    "telephone band in mu-law": lambda x, key: (mu_law(signal.sosfilt(BAND, x)), RATE),
    "shared room, padded": lambda x, key: (np.append(DITHER, channel("mic15", RATE).record(x, key)), RATE),
    "a tune first": lambda x, key: (np.append(x.std() * tune(), x), RATE),
    "a ring tone, then a call": lambda x, key: (np.append(x.std() * RINGING, signal.sosfilt(BAND, x)), RATE),
    "shared room": lambda x, key: (channel("mic15", RATE).record(x, key), RATE),
}


def mu_law(samples):
    levels = np.round(127 * np.log1p(255 * np.abs(samples)) / np.log(256)) / 127
    return np.sign(samples) * np.expm1(levels * np.log(256)) / 255


@pytest.fixture(scope="module")
def lists():
    return [manifest[::6].reset_index(drop=True) for manifest in utterance_protocol()[:2]]


@pytest.fixture(scope="module")
def models(lists):
    """The ready model, one on a sixth of its list, and one on a single session of each of 20 speakers."""
    first = lists[0][lists[0]["session"] == lists[0].groupby("speaker")["session"].transform("first")]
    few = first[first["speaker"].isin(first["speaker"].unique()[::3][:20])]
    return {"ready": ivlib.load(), "a sixth": ivlib.train(lists[0]), "few": ivlib.train(few)}


def results(model, test):
    trials = cross_session_trials(test)
    ratios = model.score(test, trials)
    wrong = np.where(trials["target"], -ratios, ratios) > 5
    return ivlib.evaluate(trials, ratios) | {"confident": trials.assign(wrong=wrong).groupby("target")["wrong"].mean()}


def test_the_default_recipe_is_accurate_and_calibrated(models, lists):
    found = results(models["a sixth"], lists[1])
    assert found["eer"] < 0.082
    assert found["cllr"] < found["min_cllr"] + 0.1


def test_the_papers_recipe_is_accurate(lists):
    assert results(ivlib.train(lists[0], recipe("paper", components=64, rank=100)), lists[1])["eer"] < 0.145


@pytest.mark.parametrize("name", CHANNELS)
def test_people_who_share_a_channel_are_not_confidently_confused(models, lists, tmp_path, name):
    test = lists[1][::2].assign(
        source=lambda rows: rows["path"], path=lambda rows: f"{tmp_path}/" + rows["id"] + ".wav"
    )
    for row in test.itertuples():
        soundfile.write(row.path, *CHANNELS[name](load(Recording("", row.source), RATE), row.id))
    for trained_on, model in models.items():
        found = results(model, test)
        assert found["confident"].max() <= 0.005 and found["eer"] < 1 / 3, (
            trained_on,
            found["confident"],
            found["eer"],
        )
        assert found["cllr"] < 1, trained_on


def test_speech_in_loud_noise_still_counts_as_speech(lists, tmp_path):
    test = lists[1][::20].assign(
        source=lambda rows: rows["path"], path=lambda rows: f"{tmp_path}/" + rows["id"] + ".wav"
    )
    rng = np.random.default_rng(0)
    for row in test.itertuples():
        speech = load(Recording("", row.source), RATE)
        soundfile.write(row.path, speech + rng.normal(0, speech.std() * 10 ** (-5 / 20), len(speech)), RATE, "FLOAT")
    likeness = ivlib.load().embed(test).table["speechlikeness"]
    assert likeness.min() >= 0.1 and likeness.median() == 1
