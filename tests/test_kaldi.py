"""Kaldi's data folders, as recipes write them."""

import math

import numpy as np
import pytest
import soundfile
from commands import fill, refuse

from ivlib.corpora.audio import Recording, probe, recordings
from ivlib.corpora.manifests import read_corpus
from ivlib.errors import InputError

pytest_plugins = ["commands"]


KALDI = {
    "wav.scp": "\ufeffr1 /audio/my call.wav\r\n\nr2\taudio/b.wav\n",
    "segments": "007 r2 0.5 2\nNA r1 1 -1 1\n",
    "utt2spk": "NA bo\n007 al\n",
    "spk2gender": "al F\nbo m\n",
}


def test_a_kaldi_folder(tmp_path):
    fill(tmp_path / "data/train", KALDI)
    fill(tmp_path, {"audio/b.wav": ""})
    manifest = read_corpus(tmp_path / "data/train")
    assert recordings(manifest) == [
        Recording("007", str(tmp_path / "audio/b.wav"), "", 0.5, 2),
        Recording("NA", "/audio/my call.wav", "B", 1, math.inf),
    ]
    assert manifest[["speaker", "sex", "session"]].to_numpy().tolist() == [["al", "f", "r2"], ["bo", "m", "r1"]]
    fill(tmp_path / "bare", {"wav.scp": "u a.wav\n"})
    assert recordings(read_corpus(tmp_path / "bare")) == [Recording("u", str(tmp_path / "bare/a.wav"))]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("wav.scp", "r1 a.wav\nr2 touch ran |\n", "wav.scp, line 2: .*shell command"),
        ("wav.scp", "r1 a.wav\nr1 b.wav\n", "wav.scp, line 2: the id 'r1' is repeated"),
        ("wav.scp", "r1\n", "wav.scp, line 1: 'r1' has no path"),
        ("wav.scp", "", "segments, line 1: 'r2' is not in wav.scp"),
        ("segments", "007 r1 0 soon\n", "segments, line 1: expected"),
        ("segments", "007 r1 0 1\n", "utt2spk, line 1: 'NA' is not in segments"),
        ("utt2spk", "007 al\n", "segments, line 2: 'NA' is not in utt2spk"),
        ("spk2gender", "al x\n", "spk2gender, line 1: the sex"),
    ],
)
def test_a_bad_kaldi_folder(tmp_path, monkeypatch, name, text, message):
    monkeypatch.chdir(tmp_path)
    fill(tmp_path, KALDI | {name: text})
    with pytest.raises(InputError, match=message):
        read_corpus(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("command", "path", "channel"),
    [
        ("flac -c -d -s /a/b.flac |", "/a/b.flac", ""),
        ("flac -cds '/a/my b.flac'|", "/a/my b.flac", ""),
        ("/opt/sph2pipe_v2.5/sph2pipe -f wav -p -c 2 /a/b.sph |", "/a/b.sph", "B"),
        ("sph2pipe -f wav -p -c 1 /a/b.sph | sox -t wav - -r 16k -t wav - |", "/a/b.sph", "A"),
        ("sph2pipe -f wav /a/b.sph | sox - -t wav - remix 2 |", "/a/b.sph", "B"),
        ('sox  "/a/my b.mp3" -r 16000 -b 16 -c 1 -t wav - |', "/a/my b.mp3", ""),
        ("sox -c 1 -t wavpcm -e signed-integer /a/b.wav -t wavpcm - |", "/a/b.wav", ""),
        ("sox /a/b.wav -t wav - remix 2 |", "/a/b.wav", "B"),
        ("ffmpeg -v 8 -i /a/b.m4a -f wav -acodec pcm_s16le - |", "/a/b.m4a", ""),
        ("ffmpeg -i /a/b.m4a -map_channel 0.0.1 -f wav pipe:1 2>/dev/null |", "/a/b.m4a", "B"),
        ("ffmpeg -i /a/b.m4a -af 'pan=mono|c0=c0' -f wav - |", "/a/b.m4a", "A"),
    ],
)
def test_a_command_that_only_decodes_gives_its_file_and_channel(tmp_path, command, path, channel):
    assert recordings(read_corpus(fill(tmp_path, {"wav.scp": f"u {command}\n"}))) == [Recording("u", path, channel)]


@pytest.mark.parametrize(
    "command",
    [
        "touch ran |",
        "flac -c -d a.flac; touch ran |",
        "touch ran;/bin/flac -c -d a.flac |",
        "flac -c -d $(touch ran) |",
        "flac -c -d --skip=16000 a.flac |",
        "sph2pipe -f wav -t 1:2 a.sph |",
        "sox a.wav -t wav - speed 0.9 |",
        "sox -r 8000 a.wav -t wav - |",
        "sox a.wav b.wav -t wav - |",
        "flac -cds a.flac | sox -t wav - -t wav - vol 2 |",
        "flac -cds a.flac | wav-reverberate - - |",
        "ffmpeg -ss 3 -i a.m4a -f wav - |",
        "| cat a.wav",
    ],
)
def test_any_other_command_is_refused(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"wav\.scp, line 2: a shell command is never run"):
        read_corpus(fill(tmp_path, {"wav.scp": f"t a.wav\nu {command}\n"}))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("sides", ["AB", "12"])
def test_the_sides_of_a_call_stay_apart(tmp_path, sides):
    soundfile.write(tmp_path / "call.wav", np.zeros((8000, 2)), 8000)
    soundfile.write(tmp_path / "split.wav", np.zeros(8000), 8000)
    files = {
        "wav.scp": "a call.wav\nb call.wav\nc split.wav\nd sox call.wav -t wav - remix 2 |\n",
        "reco2file_and_channel": "a x {0}\nb x {1}\nc y {1}\nd x {0}\n".format(*sides),
    }
    assert read_corpus(fill(tmp_path, files))["channel"].tolist() == ["A", "B", "", "B"]
    fill(tmp_path, {"segments": "1 b 0 1\n2 a 0 1\n3 d 0 1 0\n4 c 0 1\n"})
    assert read_corpus(tmp_path)["channel"].tolist() == ["B", "A", "B", ""]


@pytest.mark.parametrize("start", ["data/train", "data", "."])
def test_paths_start_where_the_files_are(tmp_path, start):
    fill(tmp_path, {"data/train/wav.scp": "u audio/a.wav\n", f"{start}/audio/a.wav": ""})
    assert read_corpus(tmp_path / "data/train")["path"][0] == str(tmp_path / start / "audio/a.wav")


def test_a_segment_may_overshoot_as_far_as_kaldi_lets_it(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(8000), 8000)
    files = {"wav.scp": "r a.wav\n", "segments": "near r 0 1.49\nfar r 0 1.51\nall r 0 -1\n"}
    near, far, whole = recordings(read_corpus(fill(tmp_path, files)))
    assert probe(near).seconds == 1 and whole.end == math.inf
    with pytest.raises(InputError, match="past the end"):
        probe(far)


def test_many_missing_files_are_reported_once(tiny_model, tmp_path):
    fill(tmp_path, {"data/wav.scp": "".join(f"u{number} audio/{number}.wav\n" for number in range(2500))})
    message = refuse("extract", tiny_model, tmp_path / "data", output=tmp_path / "x.npz")
    assert f"2,500 files are missing from {tmp_path}/data/audio" in message and message.count(".wav") == 3
