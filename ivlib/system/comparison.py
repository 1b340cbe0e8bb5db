"""From embeddings to a model's scores and ratios, and which recordings it can judge."""

import logging
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ivlib.corpora.audio import recordings
from ivlib.errors import NotEnoughDataError
from ivlib.numerics.arrays import Floats, Integers, Labels
from ivlib.numerics.backend import Scoring
from ivlib.numerics.cues import Cues, in_tiles
from ivlib.numerics.enrolments import Enrolments
from ivlib.numerics.fusion import Weigher
from ivlib.numerics.partitioning import WHOLE, Partitioning
from ivlib.numerics.quality import LEAST_SPEECHLIKENESS, LIMITS, NARROW_BAND, Quality
from ivlib.numerics.traits import Streams, Traits
from ivlib.system.embedders import LEAST_RATE, IVectorEmbedder
from ivlib.system.embeddings import Columns, Embeddings, Source
from ivlib.system.faults import usable_rows
from ivlib.system.runner import Runner
from ivlib.system.store import Store
lazy from ivlib.system.model import Model

RUN, BLOCK = 1 << 19, 1 << 13  # trials for a worker, and of those at a time
NOT_SPEECH = "no speech found: it sounds like noise, music or an animal"
TOO_NARROW = (
    "has a narrow band, as on a telephone line, and this model would mistake that for a voice; "
    "train again, by the default recipe or with --rate 8000"
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Comparison:
    """Pairs of an enrolment and a test. The first `sizes[0]` recordings of `enrolled` make enrolment 0, and so on."""

    model: Model
    enrolled: Embeddings
    sizes: Integers
    tests: Embeddings
    pairs: tuple[Integers, Integers]

    def scores(self, scoring: Scoring) -> Floats:
        """The first back end's raw scores."""
        enrolments, tests = Enrolments(self.enrolled.with_long_term(), self.sizes), self.tests.with_long_term()[:, 0]
        return self.model.backend.score(enrolments, tests, self.pairs, scoring, self._sexes)

    def ratios(self, runner: Runner | None = None) -> Floats | None:
        """The log-likelihood ratios, or None if the model has none for these recordings."""
        calibration = self.model.calibration
        if calibration is None or not can_judge(self.model, self.enrolled.columns, self.tests.columns):
            return None
        if not isinstance(calibration, Weigher):
            return calibration(self.scores(self.model.scoring))
        enrolled, tests = ([*views for views in streams] for streams in self._streams)
        cues = Cues.of((self.model.backend, *self.model.streams), enrolled, tests, self._sexes)
        first, second = (traits.as_rows() for traits in self._traits(calibration))
        ratios = np.empty(len(self.pairs[0]), np.float32)

        def fill(start: int) -> None:
            order = start + in_tiles(*(side[start : start + RUN] for side in self.pairs))
            for block in np.split(order, range(BLOCK, len(order), BLOCK)):
                enrol, test = (side[block].astype(np.intp) for side in self.pairs)
                ratios[block] = calibration.fusion(cues(enrol, test), first.take(enrol, 0), second.take(test, 0))

        list((runner.local().map if runner else map)(fill, range(0, len(ratios), RUN)))
        return ratios

    def limits(self) -> tuple[str, ...]:
        """What holds back the evidence of any side: some of LIMITS, and "channel" for a strange spectrum."""
        if "contrast" not in self.tests.columns or "contrast" not in self.enrolled.columns:
            return ()
        found = {*quality.limits() for quality in self._qualities}
        if isinstance(weigher := self.model.calibration, Weigher) and not found & {"bandwidth", "speech"}:
            sides = self._traits(weigher)
            found |= {"noise" for traits in sides if max(traits.roughness.max(), traits.tunefulness.max()) > 0.8}
            found |= {"channel" for traits in sides if traits.strangeness.max() > 0.5}
        return tuple(name for name in (*LIMITS, "channel") if name in found)

    @cached_property
    def _sexes(self) -> Labels:
        return self.enrolled.columns["sex"][np.cumsum(self.sizes) - self.sizes].astype(str)

    @cached_property
    def _members(self) -> tuple[Integers, Integers]:
        """The rows of `enrolled` that count, and their number in each enrolment. One far less like speech does not."""
        likeness, starts = self.enrolled.columns.quality().speechlikeness, np.cumsum(self.sizes) - self.sizes
        counts = likeness >= 0.5 * np.maximum.reduceat(likeness, starts).repeat(self.sizes)
        return np.flatnonzero(counts), np.add.reduceat(counts.astype(int), starts)

    @cached_property
    def _qualities(self) -> tuple[Quality, Quality]:
        """That of each enrolment as a whole, and that of each test."""
        rows, sizes = self._members
        return self.enrolled.columns.quality().take(rows).pooled(sizes), self.tests.columns.quality()

    def _traits(self, weigher: Weigher) -> list[Traits]:
        return list(map(weigher.gauge, self._qualities, self._streams, strict=True))

    @cached_property
    def _streams(self) -> tuple[Streams, Streams]:
        """The views of the enrolments and then of the tests.

        An enrolment is taken as one long recording. PLDA would take its recordings for independent evidence, though
        they often share a session.
        """
        assert isinstance(self.model.embedder, IVectorEmbedder)
        split = self.model.embedder.split_views
        rows, sizes = self._members
        enrolled, tests = (
            np.hstack([side.with_long_term()[:, 0], side.columns["streams"]]) for side in (self.enrolled, self.tests)
        )
        return split(Enrolments(enrolled[rows, None], sizes).centres()), split(tests)


def can_judge(model: Model, *sides: Columns) -> bool:
    """A model of synthetic voices knows nothing of real ones."""
    return not model.synthetic or all("synthetic" in side and (side["synthetic"] != "").all() for side in sides)


def check_sexes(model: Model, sexes: Labels) -> None:
    """A model of one sex finds the other's voices all alike. It refuses labelled ones, and warns if it cannot tell."""
    if (known := [group.sex for group in model.backend.groups]) in (["m"], ["f"]):
        own, other = ("men", "women") if known == ["m"] else ("women", "men")
        if others := np.count_nonzero(~np.isin(sexes, ["", *known])):
            raise NotEnoughDataError(
                f"the model learnt from {own} alone, and {others} enrolment recording(s) are labelled as {other}'s; "
                "leave those out, or use a model of both sexes"
            )
        if "" in sexes:
            log.warning("The model learnt from %s alone, so its answers do not hold for %s.", own, other)


def enrolment_parts(model: Model, scoring: Scoring) -> Partitioning:
    """The partitioning of an enrolment. PLDA takes whole recordings alone, since parts are not independent."""
    return WHOLE if scoring.method == "plda" else model.partitioning


def open_for_trials(
    model: Model, manifest: Columns, runner: Runner, store: Store, least_frames: int = 1, skip_bad: bool = False
) -> Source:
    """The recordings that a model can score. With no streams, it cannot allow for a narrow band or for noise alone."""
    source = model.embedder.open(manifest, runner, store, least_frames, skip_bad)
    if model.streams or not {"bandwidth", "speechlikeness"} <= source.columns.keys():
        return source
    is_wide = isinstance(model.embedder, IVectorEmbedder) and model.embedder.front_end.rate > LEAST_RATE
    faults = {
        NOT_SPEECH: source.columns["speechlikeness"] < LEAST_SPEECHLIKENESS,
        TOO_NARROW: (source.columns["bandwidth"] < NARROW_BAND) & is_wide,
    }
    causes = np.select(list(faults.values()), list(faults), "").tolist()
    return source.take(usable_rows(recordings(source.columns), causes, skip_bad))
