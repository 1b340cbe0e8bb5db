"""Protocols on a user's recordings: any labelled corpus, or NIST's SRE 2010 trials."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ivlib.corpora.audio import Header, Recording, probe
from ivlib.corpora.manifests import read_corpus, recordings
from ivlib.corpora.nist import read_sre10
from ivlib.corpora.protocol import Protocol, cross_session_trials
from ivlib.corpora.trials import locate, read_trials
from ivlib.errors import InputError, NotEnoughDataError

PAPER_RATE, PAPER_COMPONENTS, PAPER_RANK = 8000, 1024, 400


def own_protocol(corpus: Path, trial_list: Path | None = None, seed: int = 0) -> Protocol:
    """Split a corpus by speaker, build trials unless `trial_list` gives them, and fit the model's size to the data."""
    manifest = _read_labelled(corpus)
    if trial_list:
        trials = read_trials(trial_list)
        tested = manifest["speaker"].iloc[np.concatenate(locate(trials, manifest["id"], trial_list))]
        is_test = manifest["speaker"].isin({*tested.unique(), *manifest["speaker"][manifest["role"] == "test"]})
        notes = [f"Split: the speakers in {trial_list.name} are tested, and none of their recordings trains."]
    else:
        try:
            is_test, split = _given_split(manifest) if (manifest["role"] != "").any() else _split(manifest, seed)
            trials = cross_session_trials(manifest[is_test], seed=seed)
        except InputError as error:
            raise type(error)(f"{corpus}: {error}") from error
        notes = [split, "Pairs: across sessions, of one sex where that is known, and sampled if there are very many."]
        if (manifest["session"][is_test] == "").any():
            notes.append("A recording with no session label counts as a session: if it is not, errors come out low.")
    manifest["role"] = np.where(is_test, "test", "train")
    return _protocol(corpus, manifest, trials, notes)


def sre10_protocol(corpus: Path, folder: Path) -> Protocol:
    """The paper's trials and settings: men, 8 kHz, 1024 components, rank 400. `corpus` is the training set."""
    test, trials = read_sre10(folder, sex="m")
    listed = _read_labelled(corpus)
    held_out = {*test["speaker"], *listed["speaker"][listed["role"] == "test"]}
    train = listed[(listed["sex"] != "f") & ~listed["speaker"].isin(held_out)]
    if (repeated := train["id"][train["id"].isin(test["id"])]).size:
        raise InputError(f"{corpus}: the training id {repeated.iloc[0]} is also a recording of SRE 2010")
    manifest = pd.concat([train.assign(role="train"), test.assign(role="test")], ignore_index=True)
    notes = [f"Left out of training: {len(listed) - len(train):,} recordings of women or of test speakers."]
    protocol = _protocol(corpus, manifest, trials, notes, (PAPER_RATE, PAPER_COMPONENTS, PAPER_RANK))
    return replace(protocol, name="sre10", label="NIST SRE 2010, male")


def fitted_sizes(seconds: float, count: int) -> tuple[int, int]:
    """Components and rank for `count` training recordings that last `seconds` in all, up to the paper's.

    Components are the power of two nearest to the square root of the seconds: 64 for an hour, 1024 from 146 hours.
    """
    components = min(2 ** round(np.log2(max(seconds, 16)) / 2), PAPER_COMPONENTS)
    return components, max(2, min(components, count // 4, PAPER_RANK))


def _read_labelled(corpus: Path) -> pd.DataFrame:
    manifest = read_corpus(corpus)
    if (unlabelled := manifest["id"][manifest["speaker"] == ""]).size:
        raise InputError(f"{corpus}: recording {unlabelled.iloc[0]} has no speaker; a study needs every speaker")
    return manifest


def _given_split(manifest: pd.DataFrame) -> tuple[pd.Series, str]:
    """Which recordings the `role` column tests. Speakers with no role train, unless that leaves none to test."""
    train, test = (set(manifest["speaker"][manifest["role"] == role]) for role in ("train", "test"))
    if train & test:
        raise InputError(f"speaker {min(train & test)} has both roles; a test speaker must not train")
    if not test and manifest["speaker"].isin(train).all():
        raise NotEnoughDataError("every speaker's role is train; mark some as test, or drop the column")
    return manifest["speaker"].isin(test) if test else ~manifest["speaker"].isin(train), "Split: by the role column."


def _split(manifest: pd.DataFrame, seed: int) -> tuple[pd.Series, str]:
    """Test a third of each sex, and at least two. Speakers with several sessions are shared out in proportion."""
    sessions = manifest["session"].mask(manifest["session"] == "", manifest["id"])
    several = sessions.groupby([manifest["sex"], manifest["speaker"]]).nunique() > 1
    rng = np.random.default_rng(seed)
    chosen = []
    for _, group in several.groupby(level=0):
        if len(group) >= 3:
            speakers, wanted = group.index.get_level_values(1), max(2, len(group) // 3)
            share = -(-wanted * int(group.sum()) // len(group))  # rounded up
            chosen += [*rng.permutation(speakers[group])[:share], *rng.permutation(speakers[~group])[: wanted - share]]
    if not chosen:
        raise NotEnoughDataError(f"a study needs 4 speakers or more, 3 of them of one sex; found {len(several)} in all")
    return manifest["speaker"].isin(chosen), f"Split: a third of the speakers are tested, drawn with seed {seed}."


def _protocol(
    corpus: Path,
    manifest: pd.DataFrame,
    trials: pd.DataFrame,
    notes: list[str],
    settings: tuple[int, int, int] | None = None,
) -> Protocol:
    """The protocol of a split corpus. `settings` are the rate, components and rank, if not those that fit the data."""
    is_train = manifest["role"] == "train"
    if (speakers := manifest["speaker"][is_train].nunique()) < 2:
        raise NotEnoughDataError(f"{corpus}: training needs 2 speakers or more besides those tested; found {speakers}")
    with ThreadPoolExecutor() as pool:
        rates, seconds = np.array(list(pool.map(_header, recordings(manifest)))).T
    manifest = manifest.assign(seconds=seconds, source=manifest["id"], microphone="")
    train, test = manifest[is_train], manifest[~is_train]
    known = test[test["speaker"] != ""]  # NIST does not name the speaker of every test recording
    fitted_rate = 8000 if ((rates > 0) & (rates < 16000)).any() else 16000
    rate, components, rank = settings or (fitted_rate, *fitted_sizes(train["seconds"].sum(), len(train)))
    why = "fitted to the training data" + (", with a file sampled below 16 kHz" if rate == 8000 else "")
    targets = trials["target"].sum()
    notes = [
        *notes,
        f"Training: {speakers:,} speakers, {len(train):,} recordings, {train['seconds'].sum() / 60:,.1f} minutes.",
        f"Test: {known['speaker'].nunique():,} other speakers, {len(test):,} recordings.",
        f"Trials: {targets:,} target and {len(trials) - targets:,} non-target.",
        f"Model: {rate // 1000} kHz, {components} components, rank {rank} ({'as in the paper' if settings else why}).",
    ]
    if unreadable := np.count_nonzero(rates == 0):
        notes.append(f"Recordings that cannot be opened: {unreadable:,}.")
    trials = trials if "pooled" in trials else trials.assign(pooled=True)
    conditions = tuple(trials.columns.drop(["enrol", "test", "target"]))
    long, name = known.assign(speech="as recorded").reset_index(drop=True), corpus.resolve().name
    return Protocol(name, name, manifest, trials, conditions, long, rate, components, rank, tuple(notes))


def _header(recording: Recording) -> Header:
    """A bad file has no rate and no length here. The front end reports all such files together, with their causes."""
    try:
        return probe(recording)
    except InputError:
        return Header(0, 0.0)
