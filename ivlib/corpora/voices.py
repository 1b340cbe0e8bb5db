"""Synthetic voices: glottal pulses and noise through four moving resonances. They babble; they are not speech."""

import numba
import numpy as np
import soxr
from numpy.typing import NDArray

RATE = 8000  # of the synthesis, so that a voice is the same at every output rate
STEP = 40  # samples between updates of the source and the filter: 5 ms

# Each phone's four resonances in Hz for a man's vocal tract, then the strength of its voicing and of its noise.
PHONES = np.array(
    [
        [280, 2200, 2850, 3400, 0.8, 0.0],  # vowels
        [400, 1950, 2550, 3350, 1.0, 0.0],
        [540, 1800, 2480, 3350, 1.0, 0.0],
        [680, 1650, 2400, 3300, 1.0, 0.0],
        [720, 1120, 2450, 3300, 1.0, 0.0],
        [560, 860, 2420, 3250, 1.0, 0.0],
        [440, 1050, 2280, 3250, 1.0, 0.0],
        [310, 880, 2250, 3200, 0.8, 0.0],
        [500, 1450, 2450, 3300, 0.9, 0.0],
        [470, 1300, 1700, 3150, 0.9, 0.0],
        [260, 1100, 2150, 3200, 0.5, 0.0],  # nasals
        [260, 1550, 2600, 3300, 0.5, 0.0],
        [900, 1900, 2600, 3300, 0.0, 0.5],  # fricatives
        [350, 1500, 2700, 3400, 0.3, 0.4],
    ]
)
BANDWIDTHS = np.array([80.0, 110.0, 160.0, 220.0])

# How far a speaker lies from others of the same sex, and a session from its speaker: deviations of the logarithms of
# pitch, tract length, glottal tilt, breathiness, bandwidths, and each resonance of each phone.
SPEAKER_SPREAD = np.array([0.12, 0.04, 0.35, 0.4, 0.2, 0.05])
SESSION_SPREAD = np.array([0.05, 0.01, 0.2, 0.3, 0.1, 0.015])


def synthesise(speaker: int, session: int, seconds: float, rate: int = RATE) -> NDArray[np.float32]:
    """One recording, fixed by its arguments: phrases and pauses over faint noise. Even speakers are male."""
    rng = np.random.default_rng([speaker, session, 1])
    traits = _traits(np.random.default_rng(speaker), SPEAKER_SPREAD) * _traits(rng, SESSION_SPREAD)
    pitch, tract, tilt, breath, damping = traits[:5] * ([205, 0.89, 1, 1, 1] if speaker % 2 else [115, 1, 1, 1, 1])
    resonances = PHONES[:, :4] * traits[5:].reshape(-1, 4) / tract

    # Phones last 60 to 160 ms. One in twelve is a pause instead, five times as long.
    count = int(seconds / 0.06) + 2
    phone, pause = rng.integers(len(PHONES), size=count), rng.random(count) < 1 / 12
    pause[:8] = np.arange(count)[:8] == 7  # even a short recording has both speech and a pause
    durations = rng.uniform(0.06, 0.16, count) * np.where(pause, 5, 1)
    loudness = rng.lognormal(0, 0.25, count) * ~pause
    targets = np.column_stack(
        [
            np.minimum(resonances[phone] * rng.lognormal(0, 0.03, (count, 4)), 0.47 * RATE),
            pitch * rng.lognormal(0, 0.08, count),
            loudness * PHONES[phone, 4],
            loudness * (0.05 * PHONES[phone, 5] + 0.005 * breath * PHONES[phone, 4]),
        ]
    )
    # Each phone holds its targets, and glides to the next one's over 40 ms.
    ends = np.cumsum(durations)
    knots = np.column_stack([ends - durations + 0.02, ends - 0.02]).ravel()
    times = np.arange(int(seconds * RATE / STEP) + 2) * STEP / RATE
    tracks = np.column_stack([np.interp(times, knots, target.repeat(2)) for target in targets.T])

    noise = rng.standard_normal(len(tracks) * STEP, np.float32)
    speech = _source_and_filter(tracks, BANDWIDTHS * damping, np.exp(-0.15 * tilt), noise)
    speech = soxr.resample(speech * (0.04 / speech.std()), RATE, rate)[: round(seconds * rate)]
    return (speech + 5e-4 * (rng.random(len(speech), np.float32) - 0.5)).clip(-1, 1)


def _traits(rng: np.random.Generator, spread: NDArray[np.float64]) -> NDArray[np.float64]:
    """Factors near 1: five for the whole voice, then one for each resonance of each phone."""
    return rng.lognormal(0, spread.repeat([1, 1, 1, 1, 1, 4 * len(PHONES)]))


@numba.njit(nogil=True, cache=True)
def _source_and_filter(
    tracks: NDArray[np.float64], bandwidths: NDArray[np.float64], glottal_pole: float, noise: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Samples from `tracks`, shape (steps, 7): four resonances, pitch, voicing and noise."""
    speech = np.empty_like(noise)
    radius = np.exp(-np.pi * bandwidths / RATE)
    feedback, last, before = np.zeros(4), np.zeros(4), np.zeros(4)
    phase = flow = 0.0
    for step in range(len(tracks)):
        gain = 1.0  # unity at 0 Hz
        for k in range(4):
            feedback[k] = 2 * radius[k] * np.cos(2 * np.pi * tracks[step, k] / RATE)
            gain *= 1 - feedback[k] + radius[k] * radius[k]
        advance, voicing, hiss = tracks[step, 4] / RATE, tracks[step, 5], tracks[step, 6]
        for n in range(step * STEP, (step + 1) * STEP):
            phase += advance
            pulse = 1.0 if phase >= 1 else 0.0
            phase -= pulse
            flow = glottal_pole * flow + voicing * (pulse - advance)
            sample = gain * (flow + hiss * noise[n]) + 1e-12  # the offset keeps pauses clear of slow subnormals
            for k in range(4):
                sample += feedback[k] * last[k] - radius[k] * radius[k] * before[k]
                before[k], last[k] = last[k], sample
            speech[n] = sample
    return speech
