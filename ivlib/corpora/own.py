"""Protocols on a user's recordings or vectors: any labelled corpus, or NIST's SRE 2010 trials."""

from pathlib import Path

import numpy as np
import pandas as pd

from ivlib.corpora.audio import Recording, holds_vectors, probe, recordings
from ivlib.corpora.columns import need_labels
from ivlib.corpora.located import locate
from ivlib.corpora.manifests import Corpus, as_manifest
from ivlib.corpora.nist import POOLED, read_sre10
from ivlib.corpora.protocol import ACROSS, UNKNOWN, WITHIN, Fold, Protocol, cross_session_trials, sessions_of
from ivlib.corpora.trials import read_trials
from ivlib.errors import InputError, NotEnoughDataError
from ivlib.numerics.labelled import is_natural
from ivlib.numerics.splits import spans_sessions, speaker_folds

FOLDS = 3


def own_protocol(given: Corpus, trial_list: Path | None, seed: int, test_everyone: bool) -> Protocol:
    """Split a corpus by speaker, and build trials unless `trial_list` gives them."""
    corpus, listed = _read_labelled(given)
    manifest = _with_lengths(listed)
    has_roles = (manifest["role"] != "").any()
    if test_everyone and (trial_list or has_roles):
        raise InputError(f"{corpus}: its trial list or roles say who is tested, so test_everyone cannot be set")
    if trial_list:
        trials = read_trials(trial_list)
        if "target" not in trials:
            raise InputError(f"{trial_list}: a study needs labelled trials, as in `enrol test target|nontarget`")
        located = locate(trials, manifest, trial_list)
        named = located.named(len(manifest))
        is_test = manifest["speaker"].isin(manifest["speaker"][named | (manifest["role"] == "test")])
        splits = [(is_test, trials)]
        sessions = sessions_of(manifest, located, trials["target"].to_numpy())
        notes = [f"Split: the speakers in {trial_list.name} are tested, and none of their recordings trains."]
    else:
        try:
            tested = [_given_split(manifest)] if has_roles else _thirds(manifest, seed)[: FOLDS if test_everyone else 1]
            sessions = _sessions(manifest, tested)
            manifest = manifest.assign(session="") if sessions == WITHIN else manifest  # so each recording is one
            splits = [(is_test, cross_session_trials(_natural(manifest[is_test]), seed=seed)) for is_test in tested]
        except InputError as error:
            raise type(error)(f"{corpus}: {error}") from error
        drawn = f"{'each' if test_everyone else 'one'} third of the speakers is tested, drawn with seed {seed}"
        notes = [
            f"Split: {'by the role column' if has_roles else drawn}.",
            f"Pairs: {sessions}; of one sex where that is known, and sampled if there are very many.",
        ]
    folds = tuple(_fold(corpus, manifest, *split) for split in splits)
    name = corpus.resolve().name
    return Protocol(name, name, folds, (*notes, *_counts(folds)), sessions=sessions)


def sre10_protocol(given: Corpus, folder: Path) -> Protocol:
    """The paper's trials, which are of men. `given` is the training set."""
    test, trials = read_sre10(folder, sex="m")
    trials = trials[["enrol", "test", "target", *POOLED, "pooled"]]
    corpus, listed = _read_labelled(given)
    if holds_vectors(listed):
        raise InputError(f"{corpus}: NIST's folder holds audio, so training needs audio too, or give the trial key")
    held_out = {*test["speaker"], *listed["speaker"][listed["role"] == "test"]}
    train = listed[(listed["sex"] != "f") & ~listed["speaker"].isin(held_out)]
    if (repeated := train["id"][train["id"].isin(test["id"])]).size:
        raise InputError(f"{corpus}: the training id {repeated.iloc[0]} is also a recording of SRE 2010")
    manifest = _with_lengths(pd.concat([train, test], ignore_index=True))
    folds = (_fold(corpus, manifest, manifest["id"].isin(test["id"]), trials),)
    notes = (f"Left out of training: {len(listed) - len(train):,} recordings of women or of test speakers.",)
    return Protocol(
        "sre10", "NIST SRE 2010, male", folds, (*notes, *_counts(folds)), "sre10", "This is NIST's real speech."
    )


def _read_labelled(given: Corpus) -> tuple[Path, pd.DataFrame]:
    """A corpus's name for messages, and its manifest."""
    corpus, manifest = Path(given if isinstance(given, str | Path) else "the table"), as_manifest(given)
    need_labels(manifest)
    if (unlabelled := manifest["id"][manifest["speaker"] == ""]).size:
        advice = "; add an array `speaker`, or Kaldi's utt2spk" if holds_vectors(manifest) else ""
        raise InputError(f"{corpus}: {unlabelled.iloc[0]} has no speaker, and a study needs every speaker{advice}")
    return corpus, manifest


def _with_lengths(manifest: pd.DataFrame) -> pd.DataFrame:
    seconds = np.nan if holds_vectors(manifest) else [_seconds(recording) for recording in recordings(manifest)]
    return manifest.assign(seconds=seconds, source=manifest["id"], microphone=manifest.get("microphone", ""))


def _natural(manifest: pd.DataFrame) -> pd.DataFrame:
    """Copies at other speeds are for training alone."""
    return manifest[is_natural(manifest["voice_speed"].to_numpy())]


def _seconds(recording: Recording) -> float:
    """A bad file has no length here. The front end reports all such files together, with their causes."""
    try:
        return probe(recording).seconds
    except InputError:
        return 0.0


def _sessions(manifest: pd.DataFrame, tested: list[pd.Series]) -> str:
    """How the target trials will lie. If some fold's speakers have one session each, they must lie within it."""
    if not all(spans_sessions(manifest["speaker"][rows], manifest["session"][rows]) for rows in tested):
        return WITHIN
    return UNKNOWN if any((manifest["session"][rows] == "").any() for rows in tested) else ACROSS


def _given_split(manifest: pd.DataFrame) -> pd.Series:
    """Which recordings the `role` column tests. Speakers with no role train, unless that leaves none to test."""
    train, test = (set(manifest["speaker"][manifest["role"] == role]) for role in ("train", "test"))
    if train & test:
        raise InputError(f"speaker {min(train & test)} has both roles; a test speaker must not train")
    if not test and manifest["speaker"].isin(train).all():
        raise NotEnoughDataError("every speaker's role is train; mark some as test, or drop the column")
    return manifest["speaker"].isin(test) if test else ~manifest["speaker"].isin(train)


def _thirds(manifest: pd.DataFrame, seed: int) -> list[pd.Series]:
    """Which recordings each fold tests. A sex with under three speakers only trains."""
    numbers = pd.Series(-1, manifest.index)
    for _, rows in manifest.groupby("sex"):
        if rows["speaker"].nunique() >= 3:
            numbers[rows.index] = speaker_folds(rows["speaker"], rows["session"], rows["sex"], FOLDS, seed)
    if (numbers < 0).all():
        found = manifest["speaker"].nunique()
        raise NotEnoughDataError(f"a study needs 4 speakers or more, 3 of them of one sex; found {found} in all")
    return [numbers == number for number in range(FOLDS)]


def _fold(corpus: Path, manifest: pd.DataFrame, is_test: pd.Series, trials: pd.DataFrame) -> Fold:
    if (speakers := manifest["speaker"][~is_test].nunique()) < 2:
        raise NotEnoughDataError(f"{corpus}: training needs 2 speakers or more besides those tested; found {speakers}")
    manifest = manifest.assign(role=np.where(is_test, "test", "train"))
    known = manifest[is_test & (manifest["speaker"] != "")]  # NIST does not name the speaker of every test recording
    long = _natural(known).assign(speech="as recorded").reset_index(drop=True)
    return Fold(manifest, trials if "pooled" in trials else trials.assign(pooled=True), long)


def _counts(folds: tuple[Fold, ...]) -> list[str]:
    manifest = folds[0].manifest
    train = manifest[manifest["role"] == "train"]
    tested = pd.concat([fold.long for fold in folds])
    target = pd.concat([fold.trials["target"] for fold in folds])
    length = "" if holds_vectors(manifest) else f", {train['seconds'].sum() / 60:,.1f} minutes"
    where = " in the first fold" if len(folds) > 1 else ""
    notes = [
        f"Training{where}: {train['speaker'].nunique():,} speakers, {len(train):,} recordings{length}.",
        f"Test: {tested['speaker'].nunique():,} speakers, {len(tested):,} recordings.",
        f"Trials: {target.sum():,} target and {(~target).sum():,} non-target.",
    ]
    if unreadable := (manifest["seconds"] == 0).sum():
        notes.append(f"Recordings that cannot be opened: {unreadable:,}.")
    return notes
