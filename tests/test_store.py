"""Nothing is lost, nothing stale is served, and how the work is divided changes only the rounding."""

import errno
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import SMALL, extract, invoke, refuse, run, spy, write_corpus, write_voice

from ivlib.corpora.manifests import read_corpus
from ivlib.numerics import principal
from ivlib.system import extraction, hearing, runner, ubm_training
from ivlib.system.model import Model
from ivlib.system.store import Store, entry
from ivlib.system.training import train

pytest_plugins = ["commands"]

# The command line, which sends itself a signal from the second pass for T, and then never finishes that step.
STOPPED = """
import itertools, os, signal, sys, threading
from ivlib.numerics import principal
from ivlib.views.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
number, calls, project = int(sys.argv.pop(1)), itertools.count(1), principal.project
def stop(*args):
    if next(calls) == 2:
        os.kill(os.getpid(), number)
        threading.Event().wait()
    return project(*args)
principal.project = stop
main()
"""

# The command line, which notes each recording that it reads.
COUNTED = """
from ivlib.system import hearing
from ivlib.views.cli import main
read = hearing.read_features
hearing.read_features = lambda recording, versions: print(recording.path + "\\n", end="") or read(recording, versions)
main()
"""


def assert_same_model(first, second):
    np.testing.assert_allclose(*(Model.load(path).embedder.extractor.loadings for path in (first, second)), atol=1e-4)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)], ids=["kill", "Ctrl-C"])
def test_a_stopped_run_resumes(tiny_corpus, tiny_model, tmp_path, cache_folder, monkeypatch, number, status):
    words = ["train", tiny_corpus, "-o", tmp_path / "m", *SMALL]
    command = [sys.executable, "-c", STOPPED, *map(str, [int(number), *words])]
    stopped = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert stopped.returncode == status
    assert "Traceback" not in stopped.stderr
    assert not os.listdir(tmp_path)
    read, ubm_steps = spy(monkeypatch, hearing, "read_features"), spy(monkeypatch, ubm_training, "_expect_frames")
    resumed = spy(monkeypatch, principal, "project")
    run(*words)
    assert read == []
    assert_same_model(tmp_path / "m", tiny_model)
    steps_left, ubm_steps_left = len(resumed), len(ubm_steps)
    run(*words, "--seed", 1)
    assert len(resumed) - steps_left == steps_left + 1
    assert 2 * (len(ubm_steps) - ubm_steps_left) == 3 * ubm_steps_left  # the first of three UBMs was done


@pytest.mark.parametrize("stage", ["features", "ubm", "ivectors", "outputs"])
def test_a_full_disk_loses_nothing(tiny_corpus, tiny_model, tmp_path, cache_folder, monkeypatch, stage):
    def fail_at_the_last(scratch, path):
        if stage in Path(path).parts:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        os.replace(scratch, path)

    output = tmp_path / "outputs/m"
    output.parent.mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", fail_at_the_last)
        assert "No space left" in refuse("train", tiny_corpus, *SMALL, output=output)
    assert not list(cache_folder.rglob(".partial-*"))
    read = spy(monkeypatch, hearing, "read_features")
    run("train", tiny_corpus, *SMALL, "-o", output)
    assert len(read) == (24 if stage == "features" else 0)
    assert_same_model(output, tiny_model)


def test_an_array_that_is_cut_short_is_never_kept(cache_folder):
    name, limits = entry("stage", 1), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            Store().ensure(name, lambda: {"x": np.zeros(200)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not Store().has(name)


def test_two_processes_share_one_cache(tiny_corpus, tiny_model, tmp_path, cache_folder):
    command = [sys.executable, "-c", COUNTED, "train", tiny_corpus, *map(str, SMALL), "-o"]
    processes = [subprocess.Popen([*command, tmp_path / name], stdout=subprocess.PIPE) for name in "ab"]
    read = b"".join(process.communicate(timeout=300)[0] for process in processes).split()
    assert len(read) == len(set(read)) == 24
    for name in "ab":
        assert_same_model(tmp_path / name, tiny_model)


def test_changed_audio_is_read_again(tiny_model, tmp_path):
    corpus = write_corpus(tmp_path / "c", 2, 1)
    before, status = extract(tiny_model, corpus, tmp_path / "x"), (corpus / "s0/0.wav").stat()
    write_voice(corpus / "s0/0.wav", speaker=1)
    os.utime(corpus / "s0/0.wav", ns=(status.st_atime_ns, status.st_mtime_ns))  # the same size and time
    after = extract(tiny_model, corpus, tmp_path / "x")
    assert np.abs(after["s0/0.wav"] - before["s0/0.wav"]).max() > 0.1
    np.testing.assert_allclose(after["s0/0.wav"], before["s1/0.wav"], atol=1e-4)


@pytest.mark.parametrize(
    "change",
    ["--seed 1", "--extractor-seed 1", "--rank 5", "--components 4", "--rate 8000", "--speeds 1,1.1", "--recipe paper"],
)
def test_a_changed_setting_gives_what_an_empty_cache_would(tiny_corpus, tiny_model, tmp_path, request, change):
    def vectors():
        run("train", tiny_corpus, "-o", tmp_path / "m", *SMALL, *change.split())
        return extract(tmp_path / "m", tiny_corpus, tmp_path / "x", "--partitions", 2)

    extract(tiny_model, tiny_corpus, tmp_path / "x", "--partitions", 2)
    warm = vectors()
    request.getfixturevalue("cache_folder")
    np.testing.assert_allclose(list(warm.values()), list(vectors().values()), atol=1e-4)


def test_order_chunks_and_jobs_change_only_rounding(tiny_corpus, tiny_model, tmp_path, request, monkeypatch):
    expected = extract(tiny_model, tiny_corpus, tmp_path / "x", "--resamplings", 4, "--jobs", 1)
    request.getfixturevalue("cache_folder")
    monkeypatch.setattr(extraction, "CHUNK_RECORDINGS", 5)
    names = list(expected)[:2:-1]
    (tmp_path / "list.csv").write_text("id,path\n" + "".join(f"{name},{tiny_corpus / name}\n" for name in names))
    found = extract(tiny_model, tmp_path / "list.csv", tmp_path / "x", "--resamplings", 2, "--jobs", 3)
    assert list(found) == names
    for name in names:  # and R = 4 extends R = 2
        np.testing.assert_allclose(found[name], expected[name][:9], atol=1e-4)
        assert not np.allclose(expected[name][1:9], expected[name][9:], atol=1e-2)


def test_an_entry_gives_back_its_arrays(cache_folder):
    arrays = {"odd": np.arange(3, dtype=np.int8), "turned": np.arange(6.0).reshape(2, 3).T, "none": np.empty((0, 4))}
    arrays |= {"one": np.array(2.5), "text": np.array(["é", "abc"])}
    Store().write("stage/x", arrays)
    np.testing.assert_equal(dict(Store().read("stage/x")), arrays)
    assert list(Store().find("stage/x", "t")) == ["turned", "text"]


def test_training_reads_each_file_once_and_a_new_file_alone(tmp_path, cache_folder, monkeypatch):
    corpus, read = write_corpus(tmp_path / "c"), spy(monkeypatch, hearing, "load")
    train(corpus, components=4, rank=4)
    assert len(read) == 24
    added = write_voice(corpus / "s0/00.wav", session=9)
    train(corpus, components=4, rank=4)
    assert [recording.path for recording, _ in read[24:]] == [str(added)]


def test_features_are_stored_once_whatever_the_lists(tiny_model, tmp_path, cache_folder, monkeypatch):
    monkeypatch.setattr(extraction, "CHUNK_RECORDINGS", 3)
    corpus, read = write_corpus(tmp_path / "c"), spy(monkeypatch, hearing, "read_features")
    extract(tiny_model, corpus, tmp_path / "x")
    (tmp_path / "link").symlink_to(corpus)
    (tmp_path / "some.csv").write_text("id,path\nfirst,link/s3/0.wav\nsecond,c/s0/1.wav\nagain,c/s0/1.wav\n")
    extract(tiny_model, tmp_path / "some.csv", tmp_path / "x")
    assert len(read) == 24 and len(list(cache_folder.glob("store/features/*.arrays"))) == 24

    chunks = spy(monkeypatch, extraction, "_extract")
    write_voice(corpus / "s0/00.wav", session=9)  # the second in the order of the ids
    extract(tiny_model, corpus, tmp_path / "x")
    assert [recording.path for recording, _ in read[24:]] == [str(corpus / "s0/00.wav")]
    assert 3 <= len(chunks) <= 3 * 2 and sum(len(task[0]) for _, task in chunks) < 3 * 8


def test_verify_stores_nothing(tiny_model, tiny_corpus, cache_folder):
    run("verify", tiny_model, tiny_corpus / "s0/0.wav", tiny_corpus / "s0/1.wav")
    assert not list(cache_folder.iterdir())


def test_clearing_removes_only_what_ivlib_can_make_again(cache_folder):
    ours = [f"audio/demo-{'0' * 16}/a.wav", f"store/ubm/.partial-{'0' * 32}.arrays"]
    others = ["thesis.tex", "audio/song.wav", "audio/demo/a.wav", "store/a/b/arrays", f"store/a/{'1' * 32}/photo"]
    others += ["downloads/film", "downloads/dev-clean/LibriSpeech/a.flac"]
    for name in ours + others:
        (cache_folder / name).parent.mkdir(parents=True, exist_ok=True)
        (cache_folder / name).write_bytes(bytes(2**20))
    Store().ensure(entry("features", 1), lambda: {"x": np.zeros(2**17)})
    shown = run("cache").stdout
    assert str(cache_folder) in shown
    assert shown.split()[-3:] == ["total", "4.0", "MiB"]
    cleared = invoke("cache", "--clear")
    assert "Downloads are kept" in cleared.stderr
    assert cleared.stdout.split()[-3:] == ["total", "1.0", "MiB"]
    assert {str(path.relative_to(cache_folder)) for path in cache_folder.rglob("*") if path.is_file()} == set(others)


def test_processes_give_what_threads_do(tiny_corpus, tiny_model, tmp_path, cache_folder, monkeypatch):
    monkeypatch.setattr(runner, "RECORDINGS_A_PROCESS", 3)
    read = spy(monkeypatch, hearing, "load")
    monkeypatch.chdir(tiny_corpus)
    manifest = read_corpus(".").assign(path=lambda rows: rows["id"])
    train(manifest, components=8, rank=6, speeds=(1,), runner=runner.Runner(2)).save(tmp_path / "m")
    assert not read  # by this process
    assert_same_model(tmp_path / "m", tiny_model)
