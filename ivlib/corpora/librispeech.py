"""LibriSpeech's four dev and test subsets: finding or fetching them, and two protocols on them."""

import inspect
import os
import random
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from filelock import FileLock
from numpy.typing import NDArray
lazy import pooch

from ivlib.corpora.columns import complete
from ivlib.corpora.protocol import Protocol, pairs_of, trial_table
from ivlib.corpora.sessions import Mapper
from ivlib.corpora.simulated import read_stretches, simulated_protocol
from ivlib.errors import InputError
from ivlib.files import atomic, bundled, cache_dir
from ivlib.numerics.splits import Pairs

RATE = 16000
ABOUT = "The speech is real, from read books. The rooms, microphones and telephone line are simulated."


def session_protocol(name: str, data_dir: str | Path | None, mapper: Mapper) -> Protocol:
    """The study's protocol: stretches of about 55 s through simulated channels, with the people in three folds."""
    found = utterances(data_dir)
    chapters = {chapter: list(paths) for chapter, paths in found.groupby(["speaker", "session"])["path"]}
    states = ((os.path.basename(path), os.stat(path)) for path in found["path"].tolist())
    stamp = inspect.getsource(_read_chapter) + str([(file, state.st_size, state.st_mtime_ns) for file, state in states])
    coding = " (Opus-coded)" if found["path"].str.endswith(".opus").any() else ""
    label = f"LibriSpeech{coding}, simulated channels"
    return simulated_protocol(name, label, ABOUT, partial(_read_chapter, chapters), stamp, mapper)


def utterance_protocol(data_dir: str | Path | None = None) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Training manifest, test manifest and trials on the utterances as they are, with nothing simulated.

    Targets are all pairs of one speaker's utterances from different chapters. Non-targets are a fixed tenth of the
    pairs by two speakers of one sex.
    """
    sexes = read_stretches("librispeech_sessions").drop_duplicates("speaker")[["speaker", "sex"]]
    found = utterances(data_dir).merge(sexes, on="speaker")
    found = complete(found.assign(role=np.where(found.pop("subset").str.startswith("dev"), "train", "test")))
    train, test = (found[found["role"] == role].reset_index(drop=True) for role in ("train", "test"))
    first, second, target = pairs_of(test, limit=np.inf)
    pairs = Pairs(np.minimum(first, second), np.maximum(first, second), target)
    pairs = pairs.take(np.argsort(pairs.enrol * len(test) + pairs.test))
    draw = random.Random(0).random  # Python keeps this sequence the same in every version
    chosen = pairs.target.copy()
    chosen[~pairs.target] = [draw() < 0.1 for _ in range(np.count_nonzero(~pairs.target))]
    return train, test, trial_table(test["id"], pairs.take(chosen))


def utterances(data_dir: str | Path | None = None) -> pd.DataFrame:
    """Every utterance's id, path, speaker, session (its chapter) and subset, in the order of the ids.

    Subsets are looked for in `data_dir`, or else in IVLIB_DATA. Any that is not there is downloaded into the cache.
    """
    given = data_dir or os.environ.get("IVLIB_DATA")
    root = Path(given).expanduser().resolve() if given else None
    if root and not root.is_dir():
        raise InputError(f"{given}: no such folder; it should hold LibriSpeech/")
    places = [root / "LibriSpeech", root] if root else []
    rows = []
    for subset, url, sha256, count in pd.read_csv(bundled("data_manifests") / "librispeech_downloads.csv").to_numpy():
        present = [place / subset for place in places if (place / subset).is_dir()]
        folder = present[0] if present else download(subset, url, sha256)
        paths = {
            name[:-5]: os.path.join(parent, name)
            for parent, _, names in os.walk(folder, followlinks=True)
            for name in sorted(names, reverse=True)  # FLAC wins where there are both
            if name.endswith((".flac", ".opus")) and not name.startswith(".")
        }
        if len(paths) != count:
            raise InputError(f"{folder}: holds {len(paths)} FLAC or Opus utterances, but {subset} has {count}")
        rows += [(name, path, *name.split("-")[:2], subset) for name, path in paths.items()]
    return pd.DataFrame(sorted(rows), columns=["id", "path", "speaker", "session", "subset"])


def download(subset: str, url: str, sha256: str) -> Path:
    """The subset's folder in the cache. The first call fetches its archive, checks it and unpacks it."""
    downloads = cache_dir() / "downloads"
    downloads.mkdir(parents=True, exist_ok=True)
    with FileLock(downloads / f"{subset}.lock"):
        if not (downloads / subset).is_dir():
            archive = downloads / f"{subset}.tar.gz"
            with atomic(downloads / subset) as scratch:
                try:
                    unpack = pooch.Untar(extract_dir=str(scratch))
                    pooch.retrieve(url, f"sha256:{sha256}", archive.name, downloads, unpack, progressbar=True)
                except (OSError, ValueError) as error:
                    advice = "If you have LibriSpeech, name its folder with --data or IVLIB_DATA."
                    raise InputError(f"{url}: the download failed: {error}\n{advice}") from error
            archive.unlink()
    return downloads / subset / "LibriSpeech" / subset


def _read_chapter(
    chapters: dict[tuple[str, str], list[str]], speaker: str, chapter: str, seconds: float
) -> tuple[NDArray[np.float32], int]:
    """A chapter's utterances, joined."""
    pieces = []
    for path in chapters.get((speaker, chapter), []):
        try:
            samples, rate = soundfile.read(path, dtype="float32")
        except soundfile.LibsndfileError as error:
            raise InputError(f"{path}: cannot be decoded: {error.error_string}") from error
        if rate != RATE or samples.ndim != 1:
            raise InputError(f"{path}: is not mono at 16 kHz, as LibriSpeech is")
        pieces.append(samples)
    if sum(map(len, pieces)) < round(seconds * RATE):
        raise InputError(f"LibriSpeech chapter {speaker}/{chapter}: shorter than {seconds} s; a file is cut or missing")
    return np.concatenate(pieces), RATE
