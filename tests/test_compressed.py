"""Audio as phones, browsers and editors write it, and files that were joined, streamed or cut."""

import os
import unicodedata

import av
import numpy as np
import pytest
import soundfile

from ivlib.corpora.audio import Recording, load, probe, recordings
from ivlib.corpora.manifests import read_corpus, write_manifest
from ivlib.errors import InputError

CODECS = {
    "m4a": ("ipod", "aac"),
    "alac": ("ipod", "alac"),
    "webm": ("webm", "libopus"),
    "opus": ("ogg", "libopus"),
    "mp3": ("mp3", "libmp3lame"),
    "aac": ("adts", "aac"),
    "mp3 in wav": ("wav", "libmp3lame"),
    "adpcm": ("wav", "adpcm_ima_wav"),
    "wav": ("wav", "pcm_s16le"),
    "flac": ("flac", "flac"),
}


def notes(*hertz, rate=16000):
    """A second of each."""
    return np.concatenate([0.4 * np.sin(2 * np.pi * one * np.arange(rate) / rate) for one in hertz])


def heard(path, *where):
    """The note in each whole second of what is read."""
    samples = load(Recording("", str(path), *where), 16000)
    assert abs(len(samples) / 16000 - round(len(samples) / 16000)) < 0.25
    seconds = np.array_split(samples, round(len(samples) / 16000))
    return [int(round(np.abs(np.fft.rfft(second, 16000)).argmax(), -1)) for second in seconds]


def encoded(path, kind, *hertz, rate=16000, layout="mono", **tags):
    container_format, codec = CODECS[kind]
    with av.open(
        str(path), "w", container_format, options={"movflags": "faststart"} if container_format == "ipod" else {}
    ) as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(notes(*hertz, rate=rate)[None].astype(np.float32), "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.mark.parametrize("kind", CODECS)
def test_a_file_is_read_whole_and_in_a_segment_whatever_its_name(tmp_path, capfd, kind):
    path = encoded(tmp_path / "memo.wav", kind, 300, 500, 700, 900)
    assert heard(path) == [300, 500, 700, 900]
    assert heard(path, "", 1, 3) == [500, 700]
    assert capfd.readouterr() == ("", "")


def test_a_segment_of_gsm(tmp_path):
    soundfile.write(tmp_path / "a.wav", notes(300, 500, 700, 900, rate=8000), 8000, "GSM610")
    assert heard(tmp_path / "a.wav", "", 2, 4) == [700, 900]


@pytest.mark.parametrize("second", [{}, {"rate": 48000, "layout": "stereo"}], ids=["alike", "unlike"])
@pytest.mark.parametrize("kind", ["opus", "mp3", "m4a", "flac", "wav"])
def test_joined_files_lose_nothing(tmp_path, capfd, kind, second):
    parts = encoded(tmp_path / "a", kind, 300, 400), encoded(tmp_path / "b", kind, 700, 800, 900, **second)
    (tmp_path / "joined").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert heard(tmp_path / "joined") == [300, 400, 700, 800, 900]
    assert heard(tmp_path / "joined", "", 3, 5) == [800, 900]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kind", sorted(set(CODECS) - {"aac"}))
def test_a_cut_is_seen_behind_long_tags(tmp_path, kind):
    path = encoded(tmp_path / "a", kind, *range(300, 1100, 100), title="data" * 500, comment="x" * 900)
    assert len(heard(path)) == 8
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=r"cut short|cannot be decoded"):
        heard(path)


@pytest.mark.parametrize("kind", ["mp3", "opus", "m4a"])
def test_a_hole_in_the_middle_is_refused(tmp_path, kind):
    data = (path := encoded(tmp_path / "a", kind, *range(300, 1100, 100))).read_bytes()
    third = len(data) // 3
    path.write_bytes(data[:third] + bytes(third) + data[2 * third :])
    with pytest.raises(InputError, match="damaged"):
        heard(path)


@pytest.mark.parametrize("coding", [("PCM_16", "BIG", "WAV"), ("NMS_ADPCM_32", None, "WAV"), ("GSM610", None, "AIFF")])
def test_codings_that_only_soundfile_knows(tmp_path, coding):
    soundfile.write(tmp_path / "a", notes(300, 500, rate=8000), 8000, *coding)
    assert heard(tmp_path / "a") == [300, 500]


def test_a_streamed_wav_whose_audio_has_the_size_0(tmp_path):
    soundfile.write(tmp_path / "a.wav", notes(300, 500), 16000)
    data = (tmp_path / "a.wav").read_bytes()
    (tmp_path / "a.wav").write_bytes(data[:40] + bytes(4) + data[44:])
    assert heard(tmp_path / "a.wav") == [300, 500]


def test_tags_need_not_be_utf_8(tmp_path):
    path = encoded(tmp_path / "a", "adpcm", 300, title="cafe")
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert heard(path) == [300]


def test_a_playlist_opens_nothing_else(tmp_path):
    encoded(tmp_path / "a.aac", "aac", 300)
    (tmp_path / "list.mp3").write_text(f"ffconcat version 1.0\nfile {tmp_path}/a.aac\n")
    with pytest.raises(InputError, match="cannot be decoded"):
        probe(Recording("", str(tmp_path / "list.mp3")))


def test_a_changed_file_is_not_served_from_memory(tmp_path):
    assert heard(encoded(tmp_path / "a", "mp3", 300, 500), "", 1, 2) == [500]
    assert heard(encoded(tmp_path / "a", "mp3", 300, 700, 900), "", 1, 2) == [700]


@pytest.mark.parametrize("gain", [-1, -0.8])
def test_channels_that_cancel_are_read_by_the_first(tmp_path, gain):
    soundfile.write(tmp_path / "a.wav", notes(300)[:, None] * [1, gain], 16000, "FLOAT")
    np.testing.assert_allclose(load(Recording("", str(tmp_path / "a.wav")), 16000), notes(300), atol=1e-6)


def test_names_that_are_not_utf_8_survive_a_manifest(tmp_path):
    folder = tmp_path / os.fsdecode(b"r\xe9gion") / os.fsdecode(b"Jos\xe9")
    folder.mkdir(parents=True)
    encoded(tmp_path / "a", "m4a", 300).rename(folder / os.fsdecode(b"caf\xe9.m4a"))
    write_manifest(tmp_path / "list.csv", read_corpus(folder.parent))
    (found,) = recordings(read_corpus(tmp_path / "list.csv"))
    assert found.id == r"Jos\xe9/caf\xe9.m4a" and heard(found.path) == [300]


@pytest.mark.parametrize(("stored", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_a_path_finds_its_file_whichever_way_its_accents_are_stored(tmp_path, stored, typed):
    (path := tmp_path / unicodedata.normalize(stored, "José/café.wav")).parent.mkdir()
    encoded(path, "wav", 300)
    (tmp_path / "list.csv").write_text(unicodedata.normalize(typed, "path\nJosé/café.wav\n"), "utf-8")
    assert heard(recordings(read_corpus(tmp_path / "list.csv"))[0].path) == [300]
