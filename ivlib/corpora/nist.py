"""NIST SRE 2010's extended core task, from its lists and keys.

Tested on small lists in NIST's forms. It has not been run on the licensed lists or audio.
"""

import logging
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ivlib.corpora.columns import complete, respell
from ivlib.corpora.layouts import open_list, with_sides
from ivlib.corpora.tables import LABELS, Table
from ivlib.errors import InputError

ENROLMENTS = "train/coreext.trn"
INDEX = "trials/coreext-coreext.ndx"
TRIAL_KEY = "keys/coreext-coreext.trialkey.csv"
MODEL_KEY = "keys/coreext.modelkey.csv"
CONDITIONS = [f"cc{number}" for number in range(1, 10)]
POOLED = ["cc1", "cc2", "cc4", "cc7", "cc9"]  # the paper's
KEY_FIELDS = ["enrol", "test", "side", "label", "scored", *CONDITIONS]
FLAGS = {"y": True, "n": False}

log = logging.getLogger(__name__)


def is_sre10(folder: Path) -> bool:
    """Whether a folder is laid out as the evaluation's disc."""
    return any((folder / name).is_file() for name in (ENROLMENTS, INDEX, TRIAL_KEY))


def read_sre10(folder: str | Path, sex: str | None = None) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The manifest (role test) and the scored trials, for one sex or both.

    An enrolment's id is its model, and a test recording's is `segment:A`. A test recording's speaker is
    known only if it is in a target trial.
    """
    if sex not in (None, "m", "f"):
        raise InputError(f"the sex must be m or f; got {sex!r}")
    folder = Path(folder).resolve()
    speakers = _read_speakers(folder / MODEL_KEY)
    models = _read_audio_list(folder, ENROLMENTS, ["model", "sex", "file"]).rename(columns={"model": "id"})
    segments = _read_audio_list(folder, INDEX, ["file"])
    segments["id"] = segments["session"] + ":" + segments["channel"]
    trials = read_key(open_list(folder / TRIAL_KEY))
    for side, listed, name in (("enrol", models, ENROLMENTS), ("test", segments, INDEX)):
        if (repeated := listed["id"].duplicated()).any():
            line = repeated.idxmax()
            raise InputError(f"{folder / name}, line {line}: the id {listed['id'][line]!r} is repeated")
        if len(missing := trials[side].cat.categories.difference(listed["id"])):
            raise InputError(f"{folder / TRIAL_KEY}: {missing[0]!r} is not in {name}")
    if len(missing := trials["enrol"].cat.categories.difference(speakers.index)):
        raise InputError(f"{folder / TRIAL_KEY}: model {missing[0]!r} is not in {MODEL_KEY}")
    if sex:
        trials = _keep(trials, trials["enrol"].isin(models["id"][models["sex"] == sex]).to_numpy())
        if trials.empty:
            raise InputError(f"{folder / TRIAL_KEY}: no scored trial has a model of sex {sex}")

    targets = trials.loc[trials["target"], ["enrol", "test"]].astype(str).drop_duplicates("test")
    models["speaker"] = models["id"].map(speakers)
    segments["speaker"] = segments["id"].map(targets.set_index("test")["enrol"].map(speakers))
    used = [
        rows[rows["id"].isin(trials[side].cat.categories)] for side, rows in (("enrol", models), ("test", segments))
    ]
    manifest = pd.concat(used, ignore_index=True)[["id", "path", "speaker", "session", "sex", "channel"]]
    return complete(manifest.assign(role="test")), trials


def is_key(table: Table) -> bool:
    """Whether a list has the key's width, and ends in flags."""
    return len(table.head[0]) == len(KEY_FIELDS) and any(
        set(map(str.lower, cells[4:])) <= set(FLAGS) for cells in table.head if len(cells) == len(KEY_FIELDS)
    )


def read_key(table: Table) -> pd.DataFrame:
    """The trials that a trial key marks as scored, with its nine conditions, and `pooled`, the union of the paper's.

    If the model key lies beside it, models that it marks NOT_SCORED are left out too.
    """
    path, columns = table.path, {name: position for position, name in enumerate(KEY_FIELDS)}
    if not any(cell.lower() in LABELS | FLAGS for cell in table.head[0][3:]):  # a header, whatever its words
        table = replace(table, named=columns)
    key = with_sides(table, table.read(columns), always=True)
    trials = key[["enrol", "test"]].assign(target=table.meanings(key["label"], LABELS, "target or nontarget"))
    trials = trials.assign(**{name: table.meanings(key[name], FLAGS, "Y or N") for name in CONDITIONS})
    trials["pooled"] = trials[POOLED].any(axis=1)
    scored = table.meanings(key["scored"], FLAGS, "Y or N")
    if (model_key := path.with_name(Path(MODEL_KEY).name)).is_file():
        speakers = _read_speakers(model_key)
        scored &= ~trials["enrol"].isin(speakers.index[speakers == "NOT_SCORED"]).to_numpy()
    if not scored.any():
        raise InputError(f"{path}: no trial is marked as scored")
    if not scored.all():
        log.warning("%s: left out %d trial(s) that the key marks as not scored", path, np.sum(~scored))
    return _keep(trials, scored)


def _keep(trials: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    kept = trials[rows].reset_index(drop=True)
    return kept.assign(**{side: kept[side].cat.remove_unused_categories() for side in ("enrol", "test")})


def _read_speakers(path: Path) -> pd.Series:
    """Each model's speaker. A header, if there is one, is a model that no trial names."""
    key = Table.open(path, {}).read({"model": 0, "speaker": 1}).astype(str).drop_duplicates()
    if (repeated := key["model"].duplicated()).any():
        line = repeated.idxmax()
        raise InputError(f"{path}, line {line}: model {key['model'][line]!r} has two speakers")
    return key.set_index("model")["speaker"]


def _read_audio_list(folder: Path, name: str, distinct: list[str]) -> pd.DataFrame:
    """Lines of `model sex path.sph:A` that differ in the fields `distinct`, indexed by line number."""
    path = folder / name
    rows = Table.open(path, {}).read({"model": 0, "sex": 1, "file": 2}).drop_duplicates(distinct).astype(str)
    parts = rows["file"].str.extract(r"^((?:.*/)?([^/]+?)(?:\.sph)?):([AB])$", flags=re.IGNORECASE)
    if parts[0].isna().any():
        line = parts[0].isna().idxmax()
        raise InputError(f"{path}, line {line}: expected path.sph:A or path.sph:B; got {rows['file'][line]!r}")
    return rows.assign(
        sex=respell(rows["sex"], "sex", path),
        path=[str(folder / "data" / file) for file in parts[0]],
        session=parts[1],
        channel=parts[2].str.upper(),
    )
