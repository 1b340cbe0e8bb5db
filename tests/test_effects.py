"""Copies that are made from a recording's bands, and the measures of quality."""

import numpy as np
import pytest
import soxr
from commands import voice
from scipy import signal

from ivlib.numerics import quality
from ivlib.numerics.bands import Scale, analyse
from ivlib.numerics.effects import LINE, ROOM, Channel, Effect, changed, through
from ivlib.numerics.tunes import draw_instrument, with_a_tune

RATE = 16000
SCALE = Scale(RATE, 60)
ONES = np.ones(60, np.float32)
PLAIN = Channel(ONES, 0 * ONES, 0.0, 0 * ONES, 0 * ONES, 0.0, 10.0, ONES)


def bands_of(samples, speed=1.0):
    return analyse(samples, SCALE, [speed])[0]


@pytest.mark.parametrize("speed", [0.9, 1.1])
def test_a_speed_moves_the_spectrum_as_playing_at_that_speed_does(speed):
    def shape(bands):
        levels = np.log(bands.power.mean(axis=0))[5:55]
        return levels - levels.mean()

    samples = voice(0, 0, 6, RATE)
    played = shape(bands_of(soxr.resample(samples, RATE * speed, RATE)))
    assert np.std(shape(bands_of(samples, speed)) - played) < 0.2 * np.std(shape(bands_of(samples)) - played)


def test_a_tail_falls_by_60_db_in_its_time():
    click = bands_of(np.random.default_rng(0).normal(size=RATE) * (np.arange(RATE) < 800))
    room = PLAIN._replace(wet=1.0, decay=ONES * 10 ** (-6 / 50))  # half a second
    levels = 10 * np.log10(through(click.power, click.scale, room, np.random.default_rng(0)).total[10:60])
    assert np.polyfit(np.arange(50), levels, 1)[0] * 50 == pytest.approx(-60, abs=2)


def test_noise_is_added_at_its_level():
    clean, white = bands_of(voice(0, 0, 6, RATE)), SCALE.white / (SCALE.white / SCALE.emphasis).sum()
    plain, noisy = (
        through(clean.power, clean.scale, one, np.random.default_rng(0))
        for one in (PLAIN, PLAIN._replace(steady=white / 10))
    )
    assert noisy.total.sum() / plain.total.sum() == pytest.approx(1.1, abs=0.005)


def test_copies_share_a_channel_but_not_its_moment_and_can_be_shortened():
    clean = bands_of(voice(0, 0, 6, RATE))
    one, again, other = (np.log(changed(clean, Effect(1, ROOM, *seeds)).power) for seeds in ((1, 1), (1, 2), (2, 1)))
    assert 0 < np.std((one - again).mean(axis=0)) < 0.2 * np.std((one - other).mean(axis=0))
    assert len(changed(clean, Effect(seconds=1.5)).total) == 150
    assert np.median([quality.measures(changed(clean, Effect(1, LINE, seed)))[1] for seed in range(9)]) <= -62


@pytest.mark.parametrize("hertz", [3000, 4000, 6000])
def test_bandwidth_is_read_from_the_signal(hertz):
    noise = signal.resample(np.random.default_rng(0).normal(size=4 * hertz), 2 * RATE)
    assert quality.bandwidth(bands_of(noise)) == pytest.approx(hertz, rel=0.09)
    assert quality.measures(bands_of(noise))[1] < -50


def test_contrast_is_the_height_of_bursts_over_their_noise():
    rng, loud = np.random.default_rng(0), np.arange(10 * RATE) // 8000 % 2
    low, high = (quality.measures(bands_of(rng.normal(size=len(loud)) * 10 ** (db * loud / 20)))[0] for db in (5, 15))
    assert high - low == pytest.approx(10, abs=1.5)


def test_a_tune_comes_before_or_under_the_speech_at_its_level():
    clean, intros = bands_of(voice(0, 0, 6, RATE)), 0
    for seed in range(12):
        instrument = draw_instrument(SCALE, seed)
        power = with_a_tune(clean, instrument, np.ones((1, SCALE.size), np.float32), np.random.default_rng(0))
        assert len(power) == len(clean.power) + instrument.intro
        tune = power[: instrument.intro] if instrument.intro else power - clean.power
        assert (tune / SCALE.emphasis).sum(axis=1).mean() / clean.total.mean() == pytest.approx(
            instrument.level, rel=0.3
        )
        intros += instrument.intro > 0
    assert 0 < intros < 12


def test_padding_does_not_make_a_noisy_recording_clean_and_a_whine_takes_its_treble():
    rng, speech = np.random.default_rng(0), voice(0, 0, 6, RATE)
    noisy = speech + rng.normal(0, speech.std() / 3, len(speech))
    padded = np.append(rng.normal(0, 3e-5, 2 * RATE), noisy)
    plain, with_padding = (quality.measures(bands_of(samples))[0] for samples in (noisy, padded))
    assert with_padding <= plain + quality.PAUSES + 1
    speech = speech * rng.normal(1, 0.1, len(speech))  # a synthetic voice has no treble of its own
    whining = speech + 0.2 * speech.std() * np.sin(2 * np.pi * 5000 * np.arange(len(speech)) / RATE)
    assert quality.measures(bands_of(whining))[1] <= quality.TREBLES[0] < quality.measures(bands_of(speech))[1]


def test_an_enrolment_has_its_recordings_length_and_their_worst_quality():
    three = quality.Quality(*np.array([[3, 2, 1], [40, 20, 40], [-20, -20, -80], [1, 1, 0.2]]))
    pooled = three.pooled(np.array([2, 1]))
    assert np.array(pooled).T.tolist() == [[5, 20, -20, 1], [1, 40, -80, 0.2]]
    assert [quality.Quality(*one[:, None]).limits() for one in np.array(pooled).T] == [
        {"noise"},
        {"length", "bandwidth", "speech"},
    ]
