"""The same chunks on a Dask cluster of processes, on loopback."""

import os

import dask
import numpy as np
import pytest
from commands import SMALL, extract, refuse, run
from distributed import LocalCluster

from ivlib.system import extraction, extractor_training, hearing, speech

pytest_plugins = ["commands"]


@pytest.fixture(scope="module")
def address():
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            dashboard_address=None,
            silence_logs=50,
        ) as cluster,
    ):
        yield cluster.scheduler_address


@pytest.mark.parametrize("kill", [False, True])
def test_the_result_is_the_local_one(address, tiny_corpus, tmp_path, cache_folder, monkeypatch, kill):
    def vectors(*options):
        run("train", tiny_corpus, "-o", tmp_path / "m", *SMALL, *options)
        return list(extract(tmp_path / "m", tiny_corpus, tmp_path / "x", "--partitions", 2, *options).values())

    def die_once(*args):
        try:
            (tmp_path / "killed").touch(exist_ok=False)
        except FileExistsError:
            from ivlib.system.extractor_training import _project_share  # the worker's own, which is not patched

            return _project_share(*args)
        os._exit(1)

    def here(*args):
        raise AssertionError("a chunk ran outside the cluster")

    monkeypatch.setattr(extraction, "CHUNK_RECORDINGS", 5)
    monkeypatch.setattr(extractor_training, "LEAST_SHARE", 5)
    local = vectors()
    run("cache", "--clear")
    monkeypatch.setattr(hearing, "read_features", here)
    if kill:
        monkeypatch.setattr(extractor_training, "_project_share", die_once)
    np.testing.assert_allclose(vectors("--scheduler", address), local, atol=1e-3)
    assert (tmp_path / "killed").exists() == kill


def test_a_chunk_that_always_kills_its_worker(address, tiny_corpus, tmp_path, cache_folder, monkeypatch):
    monkeypatch.setattr(speech, "store_features", lambda *args: os._exit(1))
    assert "killed every worker" in refuse("train", tiny_corpus, "-o", tmp_path / "m", "--scheduler", address)
    assert not (tmp_path / "m").exists()


def test_an_address_of_no_known_kind(tiny_corpus, tmp_path, cache_folder):
    assert "no Dask cluster" in refuse("train", tiny_corpus, "-o", tmp_path / "m", "--scheduler", "nonsense://")
