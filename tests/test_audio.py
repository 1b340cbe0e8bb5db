import struct
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile
import soxr

from ivlib.corpora import audio
from ivlib.corpora.audio import Recording, load, probe
from ivlib.errors import InputError

FORMATS = {
    "wav": {},
    "rf64": {},
    "aiff": {},
    "flac": {},
    "sph": {"format": "NIST"},
    "ogg": {},
    "opus": {"format": "OGG", "subtype": "OPUS"},
    "mp3": {},
}


def tone(hertz, rate=16000, seconds=1.0):
    return 0.4 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)


def noise(shape):
    return np.random.default_rng(0).uniform(-0.4, 0.4, shape).astype(np.float32)


def saved(path, samples, rate=16000, **options):
    soundfile.write(path, samples, rate, **FORMATS[path.suffix[1:]] | options)
    return Recording("id", str(path))


def shorten_sphere(samples):
    """Two-channel 16-bit SPHERE, shorten-coded as one block of Rice codes a channel, with no prediction."""

    def rice(value, bits):
        return "0" * (value >> bits) + "1" + format(value % (1 << bits), f"0{bits}b")

    stream = "".join(rice(16, 2) + rice(value, 16) for value in (5, 2, len(samples), 0, 0, 0))
    for channel in samples.T.tolist():
        stream += rice(0, 2) + rice(12, 3) + "".join(rice(2 * v if v >= 0 else -2 * v - 1, 13) for v in channel)
    stream += rice(4, 2)
    stream += "0" * (-len(stream) % 32)
    header = (
        f"NIST_1A\n   1024\nsample_count -i {len(samples)}\nsample_rate -i 8000\nchannel_count -i 2\n"
        "sample_n_bytes -i 2\nsample_byte_format -s2 01\nsample_coding -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    )
    return header.encode().ljust(1024) + b"ajkg\x02" + int(stream, 2).to_bytes(len(stream) // 8)


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_gives_the_tone_whole_and_in_a_segment(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(audio, "BLOCK_FRAMES", 5000)
    signal = tone(437, seconds=3)
    recording = saved(tmp_path / f"é 1.{suffix}", signal)
    assert probe(recording) == (48000 if suffix == "opus" else 16000, pytest.approx(3, abs=0.1))
    whole = load(recording, 16000)
    assert whole.dtype == np.float32
    assert len(whole) == pytest.approx(len(signal), abs=256 * (suffix == "ogg"))  # FFmpeg drops half a last block
    np.testing.assert_allclose(whole[800:47_200], signal[800:47_200], atol=0.05)
    segment = recording._replace(start=1.25, end=2.0)
    assert probe(segment).seconds == 0.75
    np.testing.assert_allclose(load(segment, 16000), signal[20000:32000], atol=0.05)


@pytest.mark.parametrize(
    ("rate", "subtype"), [(8000, "ULAW"), (11025, "PCM_U8"), (44100, "PCM_24"), (48000, "FLOAT"), (96000, "PCM_32")]
)
def test_rates_and_bit_depths_give_the_same_signal(tmp_path, rate, subtype):
    samples = load(saved(tmp_path / "a.wav", tone(440, rate), rate, subtype=subtype), 8000)
    np.testing.assert_allclose(samples[100:-100], tone(440, 8000)[100:-100], atol=0.02)


def test_channels_are_chosen_or_mixed(tmp_path):
    signal = noise((4000, 3))
    recording = saved(tmp_path / "a.wav", signal, subtype="FLOAT")
    np.testing.assert_allclose(load(recording, 16000), signal.mean(axis=1), atol=1e-6)
    for number, channel in enumerate("AB"):
        np.testing.assert_array_equal(load(recording._replace(channel=channel), 16000), signal[:, number])
    with pytest.raises(InputError, match="no channel B"):
        probe(saved(tmp_path / "mono.wav", tone(440))._replace(channel="B"))


def test_the_sides_of_a_call_are_never_mixed(tmp_path):
    call = saved(tmp_path / "a.sph", np.c_[tone(300), tone(500)], subtype="ULAW")
    with pytest.raises(InputError, match="choose channel A or B"):
        load(call, 16000)
    np.testing.assert_allclose(load(call._replace(channel="B"), 16000), tone(500), atol=0.02)


def test_shorten_is_exact_and_a_cut_file_is_refused(tmp_path):
    pytest.importorskip("desphere")
    samples = (noise((800, 2)) * 20000).astype(np.int16)
    path = tmp_path / "a.sph"
    path.write_bytes(shorten_sphere(samples))
    recording = Recording("id", str(path), "B", 0.05)
    assert probe(recording) == (8000, 0.05)
    np.testing.assert_array_equal(load(recording, 8000) * 32768, samples[400:, 1])
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="cannot be decoded"):
        load(recording, 8000)


def test_shorten_without_desphere_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "desphere", None)
    (tmp_path / "a.sph").write_bytes(shorten_sphere(np.ones((10, 2), int)))
    with pytest.raises(InputError, match="pip install desphere"):
        load(Recording("id", str(tmp_path / "a.sph"), "A"), 8000)


def test_segment_bounds(tmp_path):
    recording = saved(tmp_path / "a.wav", tone(440))
    for end in (-1, 1.02):
        assert len(load(recording._replace(start=0.5, end=end), 16000)) == 8000
    for start, end, cause in [(0, 1.5, "past the end"), (2, -1, "past the end"), (0.5, 0.2, "before its end")]:
        with pytest.raises(InputError, match=cause):
            probe(recording._replace(start=start, end=end))


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_cut_file_is_refused(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    recording = saved(path, noise(80000))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=r"cut short|cannot be decoded"):
        load(recording, 16000)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_streamed_wav_loads(tmp_path, size):
    path = tmp_path / "a.wav"
    recording = saved(path, tone(440))
    data = bytearray(path.read_bytes())
    data[4:8], data[40:44] = struct.pack("<I", size or 8), struct.pack("<I", size)
    path.write_bytes(data)
    np.testing.assert_allclose(load(recording, 16000), tone(440), atol=1e-4)


def test_a_streamed_flac_loads(tmp_path):
    path = tmp_path / "a.flac"
    recording = saved(path, tone(440))
    data = bytearray(path.read_bytes())
    data[22:26] = bytes(4)  # the count of samples
    path.write_bytes(data)
    assert probe(recording).seconds == 1
    np.testing.assert_allclose(load(recording, 16000), tone(440), atol=1e-4)


@pytest.mark.parametrize("quiet_first", [True, False])
def test_an_mp3_with_no_stated_length_loads_whole(tmp_path, quiet_first):
    """The decoder guesses the length from the first frame's size: too long, or too short."""
    path = tmp_path / "a.mp3"
    halves = [np.zeros(48000), noise(48000)]
    recording = saved(path, np.concatenate(halves if quiet_first else halves[::-1]))
    data = path.read_bytes()
    path.write_bytes(data[data.index(data[:2], 100) :])  # from the second frame on
    assert probe(recording).seconds == pytest.approx(6, abs=0.2)
    assert len(load(recording, 16000)) / 16000 == pytest.approx(6, abs=0.2)


def test_bad_files_name_their_cause(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("not audio at all")
    (tmp_path / "folder.wav").mkdir()
    saved(tmp_path / "none.wav", np.zeros(0))
    saved(tmp_path / "nan.wav", np.r_[tone(440), np.nan], subtype="FLOAT")
    causes = {
        "gone": "missing",
        "empty": "empty",
        "text": "decoded",
        "folder": "read",
        "none": "no audio",
        "nan": "NaN",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            load(Recording(name, str(tmp_path / f"{name}.wav")), 16000)


def test_a_long_file_needs_little_more_memory_than_its_result(tmp_path):
    signal = noise((48000 * 120, 2))
    recording = saved(tmp_path / "a.wav", signal, 48000)
    tracemalloc.start()
    samples = load(recording, 16000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < samples.nbytes + 10e6 < signal.nbytes / 2
    np.testing.assert_allclose(samples, soxr.resample(signal.mean(axis=1), 48000, 16000), atol=1e-4)


def test_threads_agree(tmp_path):
    recordings = [saved(tmp_path / f"a.{suffix}", noise(16000)) for suffix in FORMATS] * 4
    with ThreadPoolExecutor(4) as pool:
        for recording, samples in zip(recordings, pool.map(lambda r: load(r, 8000), recordings), strict=True):
            np.testing.assert_array_equal(samples, load(recording, 8000))
