"""From features to i-vectors. A recording is aligned once, and each part is a sum over its posteriors."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ivlib.errors import NotEnoughDataError
from ivlib.numerics.alignment import Statistics
from ivlib.numerics.arrays import Floats, Integers, Mask
from ivlib.numerics.partitioning import WHOLE, Cut, Partitioning
from ivlib.numerics.total_variability import Extractor
from ivlib.system.aligned import Aligner
from ivlib.system.embeddings import Columns, Embeddings
from ivlib.system.extractor_training import refine
from ivlib.system.hearing import Utterance
from ivlib.system.runner import Runner
from ivlib.system.speech import Speech, parts_fault
from ivlib.system.store import Store, code, digest, entry

CODE = ("numerics/packed", "numerics/total_variability", "numerics/partitioning", "system/extraction")
CHUNK_RECORDINGS = 128  # on average, and at most twice as many
CHUNK_FRAMES = 2 * 360_000


@dataclass(frozen=True)
class Extraction:
    """The `Source` of the i-vectors of some speech. Each cut is computed when it is first asked for.

    `streams` hear the same recordings through other front ends, and give the column of that name.
    """

    aligner: Aligner
    speech: Speech
    runner: Runner
    streams: tuple[Extraction, ...] = ()

    @property
    def columns(self) -> Columns:
        return self.speech.columns

    @property
    def rows(self) -> Integers:
        return self.speech.rows

    @property
    def key(self) -> str:
        return digest(code(*CODE), self.aligner.name, self.speech.utterances)

    def take(self, rows: Integers | Mask) -> Extraction:
        return replace(self, speech=self.speech.take(rows), streams=tuple(one.take(rows) for one in self.streams))

    def offered(self, wanted: Partitioning) -> Partitioning:
        return wanted

    def embed(self, partitioning: Partitioning = WHOLE, kept_in: Store | None = None) -> Embeddings:
        """The i-vectors. They are kept with the features, unless another store is given."""
        shortest = min(self.speech.utterances, key=lambda utterance: utterance.frames)
        if fault := parts_fault(shortest.frames, partitioning.least_frames):
            raise NotEnoughDataError(f"{shortest.id}: {fault}")
        store, cuts = kept_in or self.speech.store, partitioning.cuts()
        ordered = sorted(set(self.speech.utterances))
        chunks = {digest(code(*CODE), self.aligner.name, chunk): chunk for chunk in _chunks(ordered)}
        found = {(key, cut): store.find(entry("ivectors", key, cut)) or {} for key in chunks for cut in cuts}
        missing = {key: [cut for cut in cuts if not found[key, cut]] for key in chunks}
        tasks = {key: (chunks[key], its_cuts) for key, its_cuts in missing.items() if its_cuts}
        runner = self.aligner.suited(self.runner, sum(len(chunk) for chunk, _ in tasks.values()))
        made = runner.map(partial(_extract, self.aligner), list(tasks.values()), "I-vectors")
        for key, by_cut in zip(tasks, made, strict=True):
            for cut, arrays in zip(missing[key], by_cut, strict=True):
                store.write(entry("ivectors", key, cut), arrays)
                found[key, cut] = arrays

        places = {utterance: place for place, utterance in enumerate(ordered)}
        order = [places[utterance] for utterance in self.speech.utterances]

        def gather(cut: Cut, name: str) -> Floats:
            return np.concatenate([found[key, cut][name] for key in chunks])[order]

        parts = np.hstack([gather(cut, "ivectors") for cut in cuts])
        columns = self.columns.adding(precisions=gather(cuts[0], "precisions"))
        if self.streams:
            others = [one.embed(WHOLE, kept_in) for one in self.streams]
            views = [*(one.with_long_term()[:, 0], one.columns["covariance"]) for one in others]
            columns["streams"] = np.hstack([columns.pop("covariance"), *views])
        return Embeddings(parts, columns)

    def unheard(self, folds: Integers, wanted: Mask, partitioning: Partitioning) -> Floats:
        without = refine(self.aligner.extractor, self.speech, folds, self.runner)
        return as_strangers(without, self.speech.take(wanted), folds[wanted], self.runner, partitioning)


def as_strangers(
    without: Mapping[int | None, Extractor],
    speech: Speech,
    folds: Integers,
    runner: Runner,
    parts: Partitioning = WHOLE,
) -> Floats:
    """The i-vectors (n, R N + 1, K) of some speech, each by the one of `refine`'s extractors that lacks its fold."""
    found = np.empty((len(folds), parts.size, without[None].rank), np.float32)
    for fold in np.unique(folds).tolist():
        deaf = Aligner(speech.store, replace(without[fold]))  # a copy, so that its large tables do not stay
        found[folds == fold] = Extraction(deaf, speech.take(folds == fold), runner).embed(parts).parts
        deaf.release()
    return found


def _chunks(utterances: list[Utterance]) -> Iterator[list[Utterance]]:
    """Runs of recordings that end where an id's hash says so. So one more recording changes one run, not all after."""
    chunk: list[Utterance] = []
    frames = 0
    for utterance in utterances:
        chunk.append(utterance)
        frames += utterance.frames
        is_last = zlib.crc32(ascii(utterance.id).encode()) % CHUNK_RECORDINGS == 0
        if is_last or len(chunk) == 2 * CHUNK_RECORDINGS or frames >= CHUNK_FRAMES:
            yield chunk
            chunk, frames = [], 0
    if chunk:
        yield chunk


def _extract(aligner: Aligner, task: tuple[list[Utterance], list[Cut]]) -> list[dict[str, Floats]]:
    """Each cut's `ivectors` (recordings, N, K) and, if it is the whole recording, their `precisions`."""
    utterances, cuts = task
    extractor = aligner.ready()
    whole, counts = WHOLE.cuts()[0], []

    def parts() -> Iterator[Statistics]:
        for utterance in utterances:
            for cut, found in zip(cuts, aligner.statistics(utterance, cuts), strict=True):
                if cut == whole:
                    counts.append(found.counts[0])
                yield found

    ivectors = extractor.ivectors(parts()).reshape(len(utterances), -1, extractor.rank)
    pieces = np.split(ivectors, np.cumsum([cut.n_partitions for cut in cuts])[:-1], axis=1)
    found = [{"ivectors": piece} for piece in pieces]
    if counts:
        found[cuts.index(whole)]["precisions"] = extractor.precision_diagonals(np.array(counts))
    return found
