"""The two embedders. Each opens a manifest as a `Source` of embeddings."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ivlib.corpora.audio import holds_vectors
from ivlib.errors import InputError
from ivlib.numerics.arrays import Floats
from ivlib.numerics.features import FrontEnd
from ivlib.numerics.quality import Quality
from ivlib.numerics.total_variability import Extractor
from ivlib.numerics.traits import Streams
from ivlib.system.aligned import Aligner
from ivlib.system.embeddings import Columns, Source
from ivlib.system.extraction import Extraction
from ivlib.system.runner import Runner
from ivlib.system.speech import Request, prepare
from ivlib.system.store import Store, digest
from ivlib.system.stored import StoredVectors

LEAST_RATE = 8000  # for an embedder with streams, one of which needs only a telephone's band


@dataclass(frozen=True)
class VectorReader:
    """Reads stored vectors of one kind: their K, their number of long-term means, and their extractor if known."""

    dimension: int
    kept_means: int
    fingerprint: str

    def open(
        self, manifest: Columns, runner: Runner, store: Store, least_frames: int = 1, skip_bad: bool = False
    ) -> Source:
        if not holds_vectors(manifest):
            raise InputError(
                "this model was trained on stored vectors, so it cannot hear audio; embed the recordings as the "
                "training set was, and give those vectors, as an .npz file or a Kaldi folder with xvector.scp"
            )
        stored = StoredVectors.of(manifest, skip_bad)
        if (dimension := stored.parts.shape[2]) != self.dimension:
            raise InputError(
                f"{stored.origin}: its vectors have {dimension} dimensions, and the model takes {self.dimension}; "
                "use vectors from the model's own embedder, or train a model on these"
            )
        if stored.extractor and self.fingerprint and stored.extractor != self.fingerprint:
            raise InputError(f"{stored.origin}: its i-vectors come from another extractor than the model's do")
        means = stored.columns["long_term"]
        if means.shape[1] < self.kept_means:
            raise InputError(
                f"{stored.origin}: the model also needs each recording's {self.kept_means} long-term means; "
                "`ivlib extract` writes them to an .npz file, as the array `long_term`, but not to an ark; "
                "in Python, give the whole result of `embed`"
            )
        return replace(stored, columns=stored.columns.adding(long_term=means[:, : self.kept_means]))


@dataclass(frozen=True)
class IVectorEmbedder:
    """Makes i-vectors of audio, and reads those that it made before.

    `streams` have the same scale of bands and the same VAD, and front ends and extractors of their own.
    """

    front_end: FrontEnd
    extractor: Extractor
    streams: tuple[IVectorEmbedder, ...] = ()

    @property
    def dimension(self) -> int:
        return self.extractor.rank

    @property
    def kept_means(self) -> int:
        return self.front_end.kept_means

    @property
    def view_sizes(self) -> list[list[int]]:
        """The dimension of each view of each stream, starting with this one."""
        return [[one.dimension + one.kept_means, *one.front_end.covariance_sizes] for one in (self, *self.streams)]

    def split_views(self, joined: Floats) -> Streams:
        """From all the views of n recordings, side by side."""
        views = iter(np.hsplit(joined, np.cumsum(np.concatenate(self.view_sizes))[:-1]))
        return [[next(views) for _ in sizes] for sizes in self.view_sizes]

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.extractor.loadings)

    def open(
        self, manifest: Columns, runner: Runner, store: Store, least_frames: int = 1, skip_bad: bool = False
    ) -> Source:
        if holds_vectors(manifest):
            reader = VectorReader(self.dimension, self.kept_means, self.fingerprint)
            stored = reader.open(manifest, runner, store, least_frames, skip_bad)
            origin = stored.columns["path"][0] or "the table"
            if self.streams and (lacking := {"streams", *Quality._fields} - stored.columns.keys()):
                raise InputError(
                    f"{origin}: the model also needs {', '.join(sorted(lacking))}, "
                    "as `ivlib extract` writes them to an .npz file"
                )
            further = int(np.concatenate(self.view_sizes)[1:].sum())
            if self.streams and (shape := stored.columns["streams"].shape[1:]) != (further,):
                raise InputError(f"{origin}: each row of `streams` must have {further} numbers; got {shape}")
            return stored
        embedders = (self, *self.streams)
        requests = [Request(manifest, one.front_end) for one in embedders]
        speeches = prepare(requests, runner, store, least_frames, skip_bad, LEAST_RATE if self.streams else 0)
        own, *others = (
            Extraction(Aligner(store, one.extractor), speech, runner)
            for one, speech in zip(embedders, speeches, strict=True)
        )
        return replace(own, streams=tuple(others))


Embedder = IVectorEmbedder | VectorReader
