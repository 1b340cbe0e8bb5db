"""Bad recordings, which are reported all together."""

import logging
import os
from collections.abc import Mapping, Sequence

import numpy as np

from ivlib.corpora.audio import MISSING, Recording
from ivlib.errors import InputError
from ivlib.numerics.arrays import Integers

MOST_LISTED = 10  # missing files; more are summed up
STARTS = (
    "A relative path starts at its manifest's folder. In a Kaldi folder, it was looked for there, "
    "one and two levels above, and in the current folder."
)

log = logging.getLogger(__name__)


class BadRecordingsError(InputError):
    """Recordings that cannot be used, each with its cause."""

    def __init__(self, faults: Mapping[Recording, str]) -> None:
        self.faults = faults
        missing = sorted({item.path for item, cause in faults.items() if cause == MISSING})
        is_summed = len(missing) > MOST_LISTED
        lines = [
            f"{item.path if item.path.endswith(item.id) else f'{item.id} ({item.path})'}: {cause}"
            for item, cause in faults.items()
            if not (is_summed and cause == MISSING)
        ]
        if is_summed:
            folder = os.path.commonpath([os.path.abspath(path) for path in missing])
            lines.append(
                f"{len(missing):,} files are missing from {folder}, such as {', '.join(missing[:3])}. {STARTS}"
            )
        super().__init__("\n  ".join([f"{len(faults)} bad recording{'s' if len(faults) > 1 else ''}:", *lines]))


def usable_rows(recordings: Sequence[Recording], causes: Sequence[str], skip_bad: bool) -> Integers:
    """The rows whose cause is "". Any other raises an error, unless `skip_bad` is set and some rows are good."""
    faults = {recording: cause for recording, cause in zip(recordings, causes, strict=True) if cause}
    if faults and (all(causes) or not skip_bad):
        raise BadRecordingsError(faults)
    if faults:
        log.warning("Skipping %s", BadRecordingsError(faults))
    return np.flatnonzero([not cause for cause in causes])
