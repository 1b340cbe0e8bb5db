"""Bad input ends with a short message that names the place and the cause, and changes no output."""

import os
import shutil

import numpy as np
import pytest
import soundfile
from commands import SMALL, refuse, run, voice, write_corpus, write_trials, write_voice

from ivlib.system import speech, training

pytest_plugins = ["commands"]


@pytest.fixture
def out(tmp_path):
    (tmp_path / "outputs").mkdir()
    return tmp_path / "outputs/result"


@pytest.fixture
def no_long_work(cache_folder):
    yield
    assert not list(cache_folder.iterdir())


@pytest.mark.parametrize("command", ["train", "extract", "score", "verify"])
def test_all_bad_recordings_are_reported_together(tiny_model, tmp_path, out, command):
    corpus = write_corpus(tmp_path / "c", 2, 2)
    causes = {"empty": "empty", "text": "decoded", "silent": "no speech", "nan": "NaN", "brief": "speech"}
    causes |= {"gone": "missing", "narrow": "6000 Hz, below the", "huge": "beyond 1e+12"}
    files = {name: corpus / f"s0/{name}.wav" for name in causes}
    files["empty"].touch()
    files["text"].write_text("not audio")
    soundfile.write(files["silent"], np.zeros(16000), 16000)
    soundfile.write(files["nan"], np.append(voice(0, 0, 3, 16000), np.nan), 16000, "FLOAT")
    soundfile.write(files["huge"], np.append(voice(0, 0, 3, 16000), 1e20), 16000, "FLOAT")
    soundfile.write(files["brief"], voice(0, 0, 3, 16000)[:1600], 16000)
    write_voice(files["narrow"], rate=6000)
    names = ["s0/0.wav", "s1/0.wav", *(f"s0/{name}.wav" for name in causes)]
    (corpus / "list.csv").write_text("id,path,speaker\n" + "".join(f"{name},{name},{name[:2]}\n" for name in names))
    (corpus / "trials").write_text("".join(f"s0/0.wav {name}\n" for name in names))
    words = {
        "train": [corpus / "list.csv", "--rate", 16000],
        "extract": [tiny_model, corpus / "list.csv"],
        "score": [tiny_model, corpus / "list.csv", corpus / "trials"],
        "verify": [tiny_model, *(corpus / name for name in names)],
    }
    heading, *lines = refuse(command, *words[command], output=None if command == "verify" else out).splitlines()
    assert heading == "8 bad recordings:"
    for line, (name, cause) in zip(sorted(lines), sorted(causes.items()), strict=True):
        assert cause in line.partition(f"{files[name]}: ")[2]


def test_fewer_frames_than_parts(tiny_model, tmp_path, out):
    write_voice(tmp_path / "c/s/short.wav", seconds=1)
    message = refuse("extract", tiny_model, tmp_path / "c", "--partitions", 128, output=out)
    assert "short.wav: too little speech" in message
    assert "128 parts" in message


def test_skip_bad_with_nothing_left(tiny_model, tmp_path, out):
    corpus = write_corpus(tmp_path / "c", 2, 1)
    (corpus / "s0/0.wav").write_bytes(b"")
    trials = write_trials(tmp_path / "t", corpus)
    assert "every trial" in refuse("score", tiny_model, corpus, trials, "--skip-bad", output=out)
    assert "two speakers" in refuse("train", corpus, "--skip-bad", output=out)


def test_one_narrow_file_makes_a_narrow_model(tmp_path):
    corpus = write_corpus(tmp_path / "c", 2, 2)
    narrow = write_voice(corpus / "s0/phone.wav", rate=8000)
    told = run("train", corpus, "-o", tmp_path / "m", *SMALL).stderr
    assert "rate is 8000 Hz" in told
    assert "phone.wav" in told
    run("verify", tmp_path / "m", corpus / "s0/0.wav", narrow)


def test_training_sets_that_are_too_small(tiny_corpus, tmp_path, out):
    assert "two speakers" in refuse("train", write_corpus(tmp_path / "c", 1, 2), output=out)
    assert "support at most" in refuse("train", tiny_corpus, "--components", 4096, "--rank", 5, output=out)
    message = refuse("train", tiny_corpus, "--recipe", "paper", "--components", 8, "--rank", 20, output=out)
    assert all(word in message for word in ("singular", "16", "20", "--partitions"))
    run("train", tiny_corpus, "--recipe", "paper", "--components", 8, "--rank", 20, "--partitions", 4, "-o", out)


def test_a_scatter_that_must_be_singular_is_refused_before_training(tiny_corpus, out, cache_folder):
    sizes = "--recipe", "paper", "--components", 8, "--rank"
    assert "rank is 16 in 17" in refuse("train", tiny_corpus, *sizes, 17, output=out)
    assert not (cache_folder / "store/ubm").exists()
    run("train", tiny_corpus, *sizes, 16, "-o", out)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--components 100000", "components must be"),
        ("--components 0", "components must be"),
        ("--rank 100000", "rank must be"),
        ("--components 8192 --rank 1500", "past the limit"),
        ("--partitions 1000", "partitions"),
        ("--resamplings 1000", "resamplings"),
        ("--resamplings -1", "resamplings"),
        ("--speeds fast", "--speeds"),
        ("--speeds 1,nan", "a speed"),
        ("--rate 44100", "8000 or 16000"),
        ("--recipe best", "recipe must be"),
        ("--sex x", "m or f"),
        ("--sex f", "sex f"),
        ("--seed -1", "seed"),
        ("--jobs 0", "jobs"),
        ("--channel C", "A or B"),
    ],
)
def test_bad_training_options_are_refused_at_once(tiny_corpus, out, no_long_work, options, cause):
    assert cause in refuse("train", tiny_corpus, *options.split(), output=out)


def test_other_bad_options_are_refused_at_once(tiny_model, tiny_corpus, tiny_trials, out, no_long_work):
    score = ["score", tiny_model, tiny_corpus, tiny_trials]
    assert "method must be" in refuse(*score, "--method", "gmm", output=out)
    assert "norm must be" in refuse(*score, "--norm", "s", output=out)
    assert "SVM's C" in refuse(*score, "--method", "svm", "--svm-c", 0, output=out)
    assert "needs --method svm" in refuse(*score, "--method", "cosine", "--svm-c", 2, output=out)
    assert "partitions" in refuse("extract", tiny_model, tiny_corpus, "--partitions", 0, output=out)
    audio = tiny_corpus / "s0/0.wav"
    assert "at least one enrolment" in refuse("verify", tiny_model, audio)
    assert "prior" in refuse("verify", tiny_model, audio, audio, "--p-target", 1)
    assert "prior" in refuse("evaluate", tiny_trials, out, "--p-target", 0)
    assert ".png" in refuse("evaluate", tiny_trials, out, "--det", out.with_suffix(".doc"))


def test_a_recording_past_the_limit(tiny_model, tmp_path, out, no_long_work, monkeypatch):
    monkeypatch.setattr(speech, "MAX_RECORDING_HOURS", 4 / 3600)
    write_voice(write_corpus(tmp_path / "c", 1, 1) / "s0/long.wav", seconds=5)
    assert "long.wav: lasts" in refuse("extract", tiny_model, tmp_path / "c", output=out)


def test_lists_are_checked_first(tiny_model, tiny_corpus, tmp_path, out, no_long_work):
    (tmp_path / "t").write_text("s0/0.wav nobody target\n")
    message = refuse("score", tiny_model, tiny_corpus, tmp_path / "t", output=out)
    assert message.startswith(str(tmp_path / "t"))
    assert "nobody" in message
    (tmp_path / "twice.csv").write_text(f"id,path\n007,{tiny_corpus}/s0/0.wav\n007,{tiny_corpus}/s0/1.wav\n")
    assert "007" in refuse("extract", tiny_model, tmp_path / "twice.csv", output=out)
    assert "absent" in refuse("train", tmp_path / "absent", output=out)
    write_voice(tmp_path / "c/s/two words.wav")
    assert "two words" in refuse("extract", tiny_model, tmp_path / "c", output=out.with_suffix(".ark"))


def test_outputs_are_checked_first(tiny_model, tiny_trials, tmp_path, no_long_work):
    corpus, model = write_corpus(tmp_path / "c", 2, 2), shutil.copy(tiny_model, tmp_path / "m")
    (tmp_path / "link").symlink_to(model)
    os.mkfifo(tmp_path / "pipe")
    for path in (model, tmp_path / "link", tiny_trials, corpus / "s0/0.wav"):
        assert "one of the inputs" in refuse("score", model, corpus, tiny_trials, "-o", path)
    for path in (corpus, tmp_path / "pipe"):
        assert "ordinary file" in refuse("train", corpus, "-o", path)
    assert "cannot be written" in refuse("train", corpus, "-o", tmp_path / "m/under_a_file")
    (corpus / "wav.scp").write_text(f"a {corpus}/s0/0.wav\n")
    assert "wav.scp: the output would replace" in refuse("extract", model, corpus, "-o", corpus / "wav.ark")


@pytest.mark.parametrize(
    ("trials", "scores", "culprit", "cause"),
    [
        ("a b target\na c target", "a b 1\na c 0", "trials", "no non-target trials"),
        ("a b nontarget\na c nontarget", "a b 1\na c 0", "trials", "no target trials"),
        ("a b\na c", "a b 1\na c 0", "trials", "no labels"),
        ("a b target\na c nontarget", "a b 1", "scores", "missing"),
        ("a b target\na c nontarget", "a b 1\na c 0\na c 0", "scores", "repeated"),
        ("a b target\na c nontarget", "a b 1\na c nan", "scores", "line 2"),
    ],
)
def test_evaluate_names_the_file_at_fault(tmp_path, trials, scores, culprit, cause):
    (tmp_path / "trials").write_text(trials)
    (tmp_path / "scores").write_text(scores)
    message = refuse("evaluate", tmp_path / "trials", tmp_path / "scores", "--det", tmp_path / "det.png")
    assert message.startswith(str(tmp_path / culprit))
    assert cause in message
    assert not (tmp_path / "det.png").exists()


def test_ids_cannot_command_the_terminal(tiny_model, tmp_path, out):
    (tmp_path / "c/s").mkdir(parents=True)
    (tmp_path / "c/s/[bold]\x1b[2J%s.wav").touch()
    assert r"[bold]\x1b[2J%s.wav" in refuse("extract", tiny_model, tmp_path / "c", output=out)


def test_running_out_of_memory(tiny_corpus, out, monkeypatch):
    def fail(*args, **kwargs):
        raise MemoryError

    monkeypatch.setattr(training, "train", fail)
    assert "out of memory" in refuse("train", tiny_corpus, output=out)
