from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from scipy import signal

from ivlib.corpora import rendering
from ivlib.corpora.channels import build_channel
from ivlib.corpora.rendering import CLEAN, PLAN, RATE, render
from ivlib.corpora.voices import synthesise
from ivlib.files import bundled

RECIPE = pd.read_csv(bundled("data_manifests") / "channels.csv")
WHITE = np.random.default_rng(0).standard_normal(20 * RATE, np.float32)


def decibels(samples):
    return 10 * np.log10(np.mean(np.square(samples)))


@pytest.mark.parametrize("recipe", list(RECIPE.itertuples()), ids=RECIPE["microphone"])
def test_a_channel_has_the_noise_and_reverberation_of_its_recipe(recipe):
    channel = build_channel(recipe, RATE)
    heard = channel.record(np.concatenate([WHITE, np.zeros_like(WHITE)]), "name")
    speech_and_noise, noise = heard[: len(WHITE)], heard[len(WHITE) + RATE :]
    excess = 10 ** ((decibels(speech_and_noise) - decibels(noise)) / 10) - 1
    assert 10 * np.log10(excess / 2) == pytest.approx(recipe.snr_db, abs=0.5)  # the speech lasts half the time
    assert (len(channel.response) > 0.2 * RATE) == (recipe.microphone != "telephone")
    assert heard.dtype == np.float32


def test_the_telephone_passes_only_its_band():
    channel = build_channel(next(RECIPE[RECIPE["microphone"] == "telephone"].itertuples()), RATE)
    hertz, power = signal.welch(channel.record(WHITE, "name"), RATE)
    low, middle, high = 10 * np.log10(np.interp([100, 1000, 3850], hertz, power))
    assert max(low, high) < middle - 20


class Tone:
    """A reader of 1 kHz tones that notes what it is asked for."""

    def __init__(self):
        self.calls = []

    def __call__(self, speaker, session, seconds):
        self.calls.append(session)
        return 0.5 * np.sin(2 * np.pi * 1000 * np.arange(seconds * 16000, dtype=np.float32) / 16000), 16000


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.setenv("IVLIB_CACHE", str(tmp_path))
    RECIPE.tail(1).to_csv(tmp_path / "channels.csv", index=False)
    monkeypatch.setattr(rendering, "bundled", lambda name: tmp_path)
    rows = [
        ("a", "s", "1", 0, 2, 1.0, CLEAN),
        ("b", "s", "1", 2, 4.2, 1.1, "telephone"),
        ("c", "s", "2", 0, 1, 1, CLEAN),
    ]
    return pd.DataFrame(rows, columns=PLAN)


def test_speed_changes_pitch_and_length_and_a_session_is_read_once(plan):
    read = Tone()
    for path, pitch in zip(render("x", plan, read, "")[:2], [1000, 1100], strict=True):
        samples, rate = soundfile.read(path)
        assert (rate, len(samples)) == (RATE, 2 * RATE)
        assert np.abs(np.fft.rfft(samples)).argmax() / 2 == pitch
    assert sorted(read.calls) == ["1", "2"]


def test_rendering_resumes_with_the_same_bytes_and_clears_up(plan):
    paths = [Path(path) for path in render("x", plan, Tone(), "")]
    before = paths[1].read_bytes()
    paths[1].rename(paths[1].with_name(".partial-killed.wav"))
    read = Tone()
    render("x", plan, read, "")
    assert read.calls == ["1"] and paths[1].read_bytes() == before
    assert sorted(paths[0].parent.iterdir()) == paths


def test_two_callers_render_once(plan):
    read = Tone()
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: render("x", plan, read, ""), range(2))
    assert first.equals(second) and len(read.calls) == 2


def test_a_changed_source_plan_or_recipe_is_not_served_from_the_cache(plan, tmp_path):
    paths = [render("x", plan, Tone(), ""), render("x", plan, Tone(), "changed")]
    paths.append(render("x", plan.assign(voice_speed=0.9), Tone(), ""))
    RECIPE.tail(1).assign(snr_db=5).to_csv(tmp_path / "channels.csv", index=False)
    paths.append(render("x", plan, Tone(), ""))
    assert len({path[1] for path in paths}) == 4


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_a_synthetic_recording_is_repeatable_and_has_pauses(rate):
    samples = synthesise(3, 1, 10, rate)
    assert samples.dtype == np.float32 and len(samples) == 10 * rate
    assert np.array_equal(samples, synthesise(3, 1, 10, rate))
    assert not np.array_equal(samples, synthesise(3, 2, 10, rate))
    levels = np.array([decibels(frame) for frame in samples.reshape(500, -1)])
    assert 0.05 < np.mean(levels < levels.max() - 45) < 0.5


def test_synthetic_women_have_the_higher_pitch():
    def pitch(speaker):
        spectrum = np.abs(signal.stft(synthesise(speaker, 0, 4), nperseg=512)[2])
        cepstrum = np.fft.irfft(np.log(spectrum + 1e-6), axis=0).mean(axis=1)
        return RATE / (25 + cepstrum[25:110].argmax())

    men, women = (np.median([pitch(speaker) for speaker in range(first, 20, 2)]) for first in (0, 1))
    assert 95 < men < 140 and 170 < women < 250
