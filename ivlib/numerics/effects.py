"""Copies of a recording as another voice, or in a random room, made from its bands. This is not in the paper."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ivlib.numerics import vad
from ivlib.numerics.arrays import Floats, kernel
from ivlib.numerics.bands import Bands, Scale, analyse
from ivlib.numerics.spectra import FRAMES_PER_SECOND
from ivlib.numerics.tunes import draw_instrument, with_a_tune

ROOM, MICROPHONE, LINE = "room", "microphone", "line"  # the last two have less noise and reverberation
CALL = "call"  # a room, and then a line
TUNE = "tune"  # a loud sound that is not speech, through a mild channel
# The range of dB by which a kind's noise, and up to a point its reverberation, lie under a room's.
QUIETER = {ROOM: (0, 0), CALL: (0, 8), LINE: (20, 45), MICROPHONE: (15, 35), TUNE: (15, 35)}
NARROW_SHARE = {ROOM: 0.15, MICROPHONE: 0.4, LINE: 1, CALL: 1, TUNE: 0.2}  # of channels with a band limit
ODD_SHARE = 0.2  # of the channels that have each of a tone, a coder's hiss, a compressor and a noise gate


class Effect(NamedTuple):
    """How a copy differs from its source. Copies with one `kind` and `channel` share a room, a microphone and a noise.

    `occasion` is the seed of what they do not share: the moment of the noise, and where a shortened copy starts.
    """

    speed: float = 1.0
    kind: str = ""  # ROOM, MICROPHONE, LINE, CALL, TUNE, or "" for no channel
    channel: int = 0
    occasion: int = 0
    seconds: float = np.inf


class Channel(NamedTuple):
    """Each array has a value for each band."""

    gain: Floats
    decay: Floats  # of the reverberation, from one frame to the next
    wet: float  # the reverberation's power over the direct sound's
    steady: Floats  # a noise's power, over the speech's total
    varying: Floats  # that of a second noise, whose level wanders
    depth: float  # of the wandering, in nats
    pace: float  # frames between its turns
    passed: Floats  # the gain of a band limit, after all the above
    hiss: float = 0.0  # a coder's white noise, after that, over each frame's own power
    squash: float = 0.0  # the share of each frame's level, in dB from the mean, that a compressor takes away
    gated: float = 0.0  # the share of the frames that a noise gate all but silences


def changed(bands: Bands, effect: Effect) -> Bands:
    """Bands that are already at the effect's speed, cut to its length and heard through its channel."""
    if not effect.kind and effect.seconds == np.inf:
        return bands
    rng, count = np.random.default_rng(effect.occasion), len(bands.total)
    length = round(min(count, effect.seconds * FRAMES_PER_SECOND))
    start = rng.integers(count - length + 1)
    bands = bands.cut(slice(start, start + length))
    if not effect.kind or not bands.heard.any():
        return bands
    power = bands.power
    if effect.kind == TUNE:
        power = with_a_tune(bands, draw_instrument(bands.scale, effect.channel), _flicker(bands.scale), rng)
    heard = through(power, bands.scale, draw_channel(bands.scale, effect.kind, effect.channel), rng)
    return heard._replace(amplitude=heard.amplitude * np.sqrt(np.square(bands.amplitude).sum() / bands.total.sum()))


@lru_cache(maxsize=2048)
def draw_channel(scale: Scale, kind: str, seed: int) -> Channel:
    """A random channel of a kind. The ranges are wide, since real channels are of many more sorts than these."""
    rng, height = np.random.default_rng(seed), np.linspace(0, 1, scale.size)

    def curve(spread: float, terms: int) -> Floats:
        orders = np.arange(1, terms + 1)
        return np.cos(np.pi * height[:, None] * orders) @ rng.normal(0, spread / orders)

    def noise(snr: float) -> Floats:
        colour = scale.white * _ratio(curve(8, 16) - rng.uniform(0, 30) * height)
        return colour / (colour / scale.emphasis).sum() * _ratio(-snr)

    gain = _ratio(curve(4, 8) + rng.normal(0, rng.uniform(0, 2), scale.size))
    gain **= rng.random() ** 2 if kind in (LINE, TUNE) else 1  # most lines are nearly flat within their band
    if kind == MICROPHONE:  # and some microphones are far from flat
        gain *= _ratio(np.interp(height, np.linspace(0, 1, 12), rng.normal(0, rng.uniform(0, 7), 12)))
    seconds = rng.uniform(0.1, 0.9) * np.exp(-rng.uniform(0, 0.8) * height)  # in which the tail falls by 60 dB
    quieter = rng.uniform(*QUIETER[kind])
    wet = _ratio(rng.uniform(-12, 6) - min(quieter, 13)) * (rng.random() < (0.25 if kind == LINE else 0.75))
    steady, varying = (noise(snr + quieter) for snr in rng.uniform(3, 35, 2))
    if kind in (ROOM, CALL) and rng.random() < ODD_SHARE:  # a hum or a whine
        tone = rng.integers(scale.size)
        steady[tone] += scale.emphasis[tone] * _ratio(-rng.uniform(10, 30))
    passed = np.ones(scale.size)
    if rng.random() < NARROW_SHARE[kind]:
        low, high = rng.uniform(100, 400), 3200 + 2800 * rng.random() ** 4
        if kind == MICROPHONE:
            low, high = 1000 * rng.random() ** 2, 9000 - 7800 * rng.random() ** 2
        passed = 1 / (1 + (low / scale.centres) ** 10) / (1 + (scale.centres / high) ** 40)
        passed += _ratio(-rng.uniform(30, 90))
    decay = _ratio(-60 / FRAMES_PER_SECOND / seconds)
    gain, decay, steady, varying, passed = np.array([gain, decay, steady, varying, passed], np.float32)
    plain = Channel(gain, decay, float(wet), steady, varying, rng.uniform(0, 3), 3 * 20 ** rng.random(), passed)
    oddities: dict[str, Any] = {
        "hiss": _ratio(-rng.uniform(30, 50) + 18 * (kind == MICROPHONE)),  # an overdriven one hisses far more
        "squash": rng.uniform(0.2, 0.6),
        "gated": rng.uniform(0.1, 0.45),
    }
    allowed = {ROOM: [*oddities], MICROPHONE: ["hiss", "squash"], LINE: ["hiss"], CALL: ["hiss"], TUNE: []}[kind]
    return plain._replace(**{name: oddities[name] for name in allowed if rng.random() < ODD_SHARE})


def through(power: Floats, scale: Scale, channel: Channel, rng: np.random.Generator) -> Bands:
    """The bands (T, bands) as a channel hears them. Their `amplitude` is in the units of the root of their `total`."""
    times = np.arange(len(power)) / channel.pace
    flicker, weights = _flicker(scale), 1 / scale.emphasis
    turns = rng.normal(0, channel.depth, int(times[-1]) + 2)
    wandering = np.exp(np.interp(times, np.arange(len(turns)), turns), dtype=np.float32)
    level = (power @ (channel.gain * weights)).mean()
    noises = level * channel.steady, level * channel.varying / wandering.mean()
    room = channel.gain, channel.decay, np.float32(channel.wet), channel.passed
    power = _hear(power, *room, *noises, wandering, flicker, int(rng.integers(len(flicker))))
    if channel.hiss or channel.squash or channel.gated:
        power = _processed(power, channel, scale)
    total, magnitudes = power @ weights, np.sqrt(power * weights)
    cleaned = vad.cleaned_energy(magnitudes, magnitudes[vad.quietest(total)].mean(axis=0))
    return Bands(scale, power, total, np.sqrt(cleaned), np.ones(len(total), bool))


def _processed(power: Floats, channel: Channel, scale: Scale) -> Floats:
    """The bands after a coder, a compressor and a noise gate."""
    total = power @ (1 / scale.emphasis) + 1e-30
    white = scale.white / (scale.white / scale.emphasis).sum()
    gains = (total / total.mean()) ** -channel.squash * np.where(total < np.quantile(total, channel.gated), 1e-5, 1)
    return ((power + np.outer(channel.hiss * total, white)) * gains[:, None]).astype(np.float32)


def _ratio(decibels: Floats | float) -> Floats:
    return np.power(10, decibels / 10)


@cache
def _flicker(scale: Scale) -> Floats:
    """How the bands of a steady noise vary from frame to frame, about a mean of 1: shape (frames, bands)."""
    power = analyse(np.random.default_rng(0).standard_normal(30 * scale.rate, np.float32), scale)[0].power
    return power / power.mean(axis=0)


@kernel
def _hear(
    power: Floats,
    gain: Floats,
    decay: Floats,
    wet: np.float32,
    passed: Floats,
    steady: Floats,
    varying: Floats,
    wandering: Floats,
    flicker: Floats,
    start: int,
) -> Floats:
    """Each band with its gain, a tail that decays from frame to frame, and both noises."""
    out, tail, one = np.empty(power.shape, np.float32), np.zeros(len(gain), np.float32), np.float32(1)
    for t in range(len(power)):
        of_noise, of_tail = flicker[(start + t) % len(flicker)], flicker[(start + t + len(flicker) // 2) % len(flicker)]
        for b in range(len(gain)):
            direct = power[t, b] * gain[b]
            noise = (steady[b] + wandering[t] * varying[b]) * of_noise[b]
            out[t, b] = ((direct + wet * tail[b] * of_tail[b]) / (one + wet) + noise) * passed[b]
            tail[b] += (one - decay[b]) * (direct - tail[b])
    return out
