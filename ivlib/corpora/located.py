"""Trials as rows of a corpus. An enrolment is a recording, or a speaker with all of their recordings."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ivlib.corpora.columns import need_labels
from ivlib.corpora.names import composed
from ivlib.corpora.trials import look_up, positions
from ivlib.errors import InputError
from ivlib.numerics.arrays import Integers, Mask

log = logging.getLogger(__name__)


class Located(NamedTuple):
    """Trial i tries row `test[i]` on model `enrol[i]`. The first `sizes[0]` rows in `members` enrol model 0, etc."""

    members: Integers
    sizes: Integers
    enrol: Integers
    test: Integers

    def named(self, n_rows: int) -> Mask:
        """Which rows some trial needs."""
        return np.bincount(self.members, minlength=n_rows) + np.bincount(self.test, minlength=n_rows) > 0

    def first_members(self) -> Integers:
        """A row of each model, to read its labels from."""
        return self.members[np.cumsum(self.sizes) - self.sizes]

    def among(self, rows: Integers, n_rows: int) -> tuple[Located, Mask]:
        """The trials that need only these rows, renumbered to them, and which those trials are.

        A speaker enrols with the recordings that are left.
        """
        places = np.full(n_rows, -1, np.int32)
        places[rows] = np.arange(len(rows))
        members, test = places[self.members], places[self.test]
        sizes = np.add.reduceat((members >= 0).astype(int), np.cumsum(self.sizes) - self.sizes)
        kept = (sizes > 0)[self.enrol] & (test >= 0)
        models = np.cumsum(sizes > 0, dtype=np.int32) - 1
        return Located(members[members >= 0], sizes[sizes > 0], models[self.enrol[kept]], test[kept]), kept


def locate(trials: pd.DataFrame, manifest: pd.DataFrame, source: str | Path) -> Located:
    """Find each trial's sides in a manifest. An id wins over a speaker's name. An error begins with `source`."""
    ids = pd.Index(manifest["id"])
    speakers = manifest.groupby("speaker").indices
    speakers.pop("", None)
    enrolments = pd.Categorical(trials["enrol"])
    used = np.bincount(enrolments.codes, minlength=len(enrolments.categories)) > 0
    names = enrolments.categories[used]
    rows = look_up(names, ids)
    models = [[row] if row >= 0 else speakers.get(composed(name), []) for name, row in zip(names, rows, strict=True)]
    sizes = np.array([len(model) for model in models])
    if not sizes.all():
        need_labels(manifest)
    test = positions(trials["test"], ids)
    if unknown := list(dict.fromkeys([*names[sizes == 0], *trials["test"][test < 0].unique()])):
        examples = ", ".join(map(repr, unknown[:3])) + (", ..." if len(unknown) > 3 else "")
        hint = f"; the corpus has ids such as {ids[0]!r}" if len(ids) else ""
        if speakers and not sizes.all():
            hint += f", and an enrolment may also name a speaker, such as {next(iter(speakers))!r}"
        raise InputError(f"{source}: trials name {len(unknown)} unknown recording(s): {examples}{hint}")
    for name, row in zip(names, rows, strict=True):
        if row >= 0 and name in speakers and row not in speakers[name]:
            log.warning("%s: %r is a speaker, and another speaker's recording; the recording enrols.", source, name)
            break
    enrol = (np.cumsum(used, dtype=np.int32) - 1)[enrolments.codes]
    if (rows < 0).any():
        own_model = look_up(pd.Index(manifest["speaker"]), names[rows < 0])
        own_model = np.where(own_model < 0, -1, np.flatnonzero(rows < 0)[own_model])
        if inside := np.count_nonzero(own_model[test] == enrol):
            log.warning(
                "%s: %d trial(s) test a recording that also enrols the speaker, which is too easy.", source, inside
            )
    return Located(np.concatenate(models).astype(np.intp), sizes, enrol, test)
