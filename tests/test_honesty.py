"""What a model does when the recordings cannot tell: noise, a narrow band, or voices unlike its own."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from commands import SMALL, refuse, run, voice, write_corpus, write_voice
from scipy import signal

import ivlib
from ivlib.corpora.manifests import read_corpus
from ivlib.numerics import quality
from ivlib.numerics.bands import Scale, analyse
from ivlib.numerics.features import FrontEnd
from ivlib.system.model import READY

pytest_plugins = ["commands"]

RATE = 16000
TIMES = np.arange(5 * RATE) / RATE
WHITE = np.random.default_rng(0).normal(size=len(TIMES))


def harmonics(pitches, tilt=1.0):
    phases = 2 * np.pi * np.cumsum(pitches) / RATE
    return sum(np.sin(k * phases) / k**tilt for k in range(1, 12))


SOUNDS = {
    "white noise": WHITE,
    "pink noise": np.fft.irfft(np.fft.rfft(WHITE) / np.sqrt(1 + np.arange(len(TIMES) // 2 + 1))),
    "bursts": WHITE * (TIMES % 0.4 < 0.2) + 0.01 * WHITE[::-1],
    "a tone": np.sin(2 * np.pi * 200 * TIMES),
    "a tune": harmonics(np.repeat(110 * 2 ** (np.arange(10) * 7 % 12 / 12), RATE // 2)) * np.exp(-4 * (TIMES % 0.5)),
    "an engine": harmonics(120 + 25 * np.sin(3 * TIMES)) + 0.1 * WHITE,
    "a howl": harmonics(600 + 120 * np.sin(9 * TIMES)) * (TIMES % 1 < 0.6) + 0.01 * WHITE,
}


def saved(path, samples, rate=RATE):
    soundfile.write(path, 0.5 * samples / np.abs(samples).max(), rate)
    return path


def narrowed(samples):
    return soxr.resample(soxr.resample(samples, RATE, 8000), 8000, RATE)


@pytest.mark.parametrize("name", SOUNDS)
def test_a_sound_that_is_not_speech_is_no_evidence_or_is_refused(tmp_path, name):
    sound, speech = saved(tmp_path / "sound.wav", SOUNDS[name]), write_voice(tmp_path / "speech.wav", seconds=5)
    for other in (sound, speech):
        verdict = ivlib.load().verify(other, sound)
        assert abs(verdict.llr) < 1 and "speech" in verdict.limits
    assert "no speech found" in refuse("verify", Path(__file__).parent / "released/format1.npz", speech, sound)


def test_a_tune_before_the_speech_is_left_out(tmp_path):
    speech = voice(0, 0, 5, RATE)
    tune = SOUNDS["a tune"] * speech.std() / SOUNDS["a tune"].std()
    paths = [str(saved(tmp_path / f"{i}.wav", samples)) for i, samples in enumerate([speech, np.append(tune, speech)])]
    alone, after = ivlib.load().embed(pd.DataFrame({"path": paths})).table["speech_seconds"]
    assert after == pytest.approx(alone, abs=0.5)


def test_verify_says_what_limits_weak_evidence(tmp_path):
    clean = write_voice(tmp_path / "clean.wav", seconds=10)
    samples = voice(0, 1, 10, RATE)
    limited = {
        "length": saved(tmp_path / "short.wav", samples[:RATE]),
        "noise": saved(tmp_path / "noisy.wav", samples + 0.5 * samples.std() * np.resize(WHITE, len(samples))),
        "bandwidth": saved(tmp_path / "8k.wav", soxr.resample(samples, RATE, 8000), 8000),
    }
    for limit, path in limited.items():
        answer = json.loads(run("verify", clean, path, "--json").stdout)
        assert limit in answer["limits"] and answer["same_speaker"] is (answer["llr"] > 0)
        words = run("verify", clean, path).stdout
        assert limit in words and ("evidence is weak" in words) == (abs(answer["llr"]) < np.log(10))
    assert "evidence is weak" in run("verify", clean, saved(tmp_path / "noise.wav", WHITE)).stdout


def hissing(samples):
    bassless = signal.sosfilt(signal.butter(8, 300, "highpass", fs=RATE, output="sos"), samples)
    return narrowed(bassless) + 0.003 * samples.std() * WHITE[: len(samples)]


@pytest.mark.parametrize(
    "resample", [narrowed, hissing, lambda x: signal.resample_poly(signal.resample_poly(x, 1, 2), 2, 1)]
)
def test_a_model_with_no_narrow_stream_refuses_a_narrow_band_whatever_the_header(tiny_corpus, tmp_path, resample):
    run("train", tiny_corpus, "-o", tmp_path / "m.npz", "--recipe", "paper", *SMALL)
    narrow = saved(tmp_path / "narrow.wav", resample(voice(0, 1, 3, RATE)))
    message = refuse("verify", tmp_path / "m.npz", tiny_corpus / "s0/0.wav", narrow)
    assert "narrow.wav: has a narrow band" in message and "train again" in message


def test_a_dull_voice_is_not_a_narrow_band():
    hertz = np.fft.rfftfreq(len(WHITE), 1 / RATE)
    for decibels, is_narrow in (([0, 0, -45, -58, -58], False), ([0, 0, -20, -58, -58], True)):
        shaped = np.fft.irfft(
            np.fft.rfft(WHITE) * 10 ** (np.interp(hertz, [0, 600, 3400, 4500, 8000], decibels) / 20) * 1e3
        )
        shaped = signal.lfilter([1], [1, -0.8], shaped)
        assert (quality.bandwidth(analyse(shaped, Scale(RATE, 30))[0]) < quality.NARROW_BAND) == is_narrow


def test_a_corpus_of_resampled_calls_gets_a_model_at_8_khz(tmp_path):
    for path in write_corpus(tmp_path / "c", 4, 2).glob("*/*"):
        saved(path, narrowed(soundfile.read(path)[0]))
    assert ivlib.train(tmp_path / "c", components=4, rank=3).embedder.front_end.rate == 8000


def test_the_first_stream_has_a_say_in_a_model_at_8_khz(tiny_corpus, tiny_trials):
    plain, with_parts = (
        ivlib.train(tiny_corpus, components=8, rank=6, rate=8000, n_resamplings=r).score(tiny_corpus, tiny_trials)
        for r in (0, 2)
    )
    assert np.abs(plain - with_parts).max() > 0.01


def test_a_model_of_synthetic_voices_decides_about_no_others(tiny_corpus, tiny_trials, tmp_path):
    marked = read_corpus(tiny_corpus).assign(synthetic="yes")
    ivlib.train(marked, components=8, rank=6).save(tmp_path / "m.npz")
    model, files = ivlib.load(tmp_path / "m.npz"), marked["path"][:2]
    assert model.verify(marked.iloc[0], marked.iloc[1]).same_speaker is not None
    assert model.verify(*files)[1::2] == (None, None) and model.identify(tiny_corpus, files[0])[0].llr is None
    assert "No decision: the model learnt from synthetic voices" in run("verify", tmp_path / "m.npz", *files).stdout
    assert "raw scores" in run("score", tmp_path / "m.npz", tiny_corpus, tiny_trials, "-o", tmp_path / "s").stderr


def test_a_single_session_of_each_speaker_gives_more_cautious_ratios(tiny_corpus, tiny_trials):
    manifest = read_corpus(tiny_corpus)
    across, within = (
        ivlib.train(manifest.assign(session=session), components=8, rank=6).score(manifest, tiny_trials)
        for session in (manifest["id"], "a")
    )
    np.testing.assert_allclose(within, 0.75 * across, atol=1e-3)


def test_the_ready_model_is_small_and_needs_no_naming(tiny_corpus):
    assert READY.stat().st_size <= 10_000_000
    words = tiny_corpus, tiny_corpus / "s3/0.wav", "--json"
    assert run("identify", *words).stdout == run("identify", READY, *words).stdout
    assert json.loads(run("identify", *words).stdout)[0]["speaker"] == "s3"
    assert "at least one enrolment" in refuse("verify", tiny_corpus / "s3/0.wav")


def test_a_noise_in_an_enrolment_is_left_out(tmp_path):
    known, test = (write_voice(tmp_path / f"{session}.wav", 0, session, 5) for session in (0, 1))
    alone, joined = (
        ivlib.load().verify(files, test).llr for files in (known, [known, saved(tmp_path / "n.wav", WHITE)])
    )
    assert alone != 0 and joined == pytest.approx(alone, abs=1e-3)


def test_identify_says_why_a_speaker_with_no_speech_comes_first(tmp_path):
    write_voice(tmp_path / "known/voice/0.wav", 0, 0, 5)
    (tmp_path / "known/noise").mkdir()
    saved(tmp_path / "known/noise/0.wav", WHITE)
    printed = run("identify", tmp_path / "known", write_voice(tmp_path / "other.wav", 5, 0, 5)).stdout
    assert printed.splitlines()[1].split() == ["0.00", "noise"] and "do not sound like speech" in printed


def test_a_front_end_that_cannot_share_the_streams_bands_is_refused(tiny_corpus):
    with pytest.raises(ivlib.InputError, match="30 bands"):
        ivlib.train(tiny_corpus, front_end=FrontEnd())
