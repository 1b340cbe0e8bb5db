"""From a corpus to a trained model: an embedder, a back end and a calibration."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ivlib.corpora.audio import holds_vectors
from ivlib.corpora.columns import need_labels
from ivlib.corpora.manifests import Corpus, as_manifest
from ivlib.errors import InputError, NotEnoughDataError
from ivlib.numerics.backend import Scoring
from ivlib.numerics.calibration import held_out_folds
from ivlib.numerics.features import FrontEnd
from ivlib.numerics.labelled import MIN_GROUP_SPEAKERS, Labelled, is_natural
from ivlib.numerics.partitioning import WHOLE, Partitioning
from ivlib.numerics.projections import SingularScatterError
from ivlib.numerics.total_variability import Extractor
from ivlib.system import copies, held_out, recipes
from ivlib.system.aligned import Aligner
from ivlib.system.embedders import Embedder, IVectorEmbedder, VectorReader
from ivlib.system.embeddings import Columns, Source
from ivlib.system.extraction import Extraction
from ivlib.system.extractor_training import refine, train_extractor
from ivlib.system.hearing import CHANNEL, NOTHING
from ivlib.system.model import Model
from ivlib.system.rates import choose_rate
from ivlib.system.recipes import Recipe, Stream
from ivlib.system.runner import Runner
from ivlib.system.speech import Request, Speech, prepare
from ivlib.system.store import Store
from ivlib.system.stored import StoredVectors

AUDIO_SETTINGS = ("components", "rank", "speeds", "rate", "extractor_seed")
FEW_SPEAKERS = 20
NOT_CALIBRATED = "The model is not calibrated, so it can score but not decide: %s."

log = logging.getLogger(__name__)


def train(
    manifest: Corpus,
    recipe: Recipe | str = "default",
    *,
    sex: str | None = None,
    runner: Runner | None = None,
    skip_bad: bool = False,
    **changes: Any,
) -> Model:
    """Train a system on a corpus of audio or of stored vectors, or on one sex of it. `changes` change the recipe.

    Rows whose role is "test" are never used, and the order of the rows does not matter. Finished stages are kept in
    the store, so a second call resumes.
    """
    recipe, runner = recipes.recipe(recipe, **changes), runner or Runner()
    rows = _training_rows(as_manifest(manifest), sex)
    if holds_vectors(rows):
        model = _plain_model(rows, _for_vectors(recipe, changes), runner, skip_bad)
    elif recipe.streams and recipe.scoring == Scoring("plda"):
        model = _fused_model(rows, recipe, runner, skip_bad)
    else:
        model = _plain_model(rows, recipe, runner, skip_bad)
    if not all(group.sex for group in model.backend.groups) and (rows["sex"] != "").any():
        log.info("One group for all: a group for each sex needs every label, and %d speakers.", MIN_GROUP_SPEAKERS)
    return replace(model, synthetic=bool((rows["synthetic"] != "").all()))


def fit_embedder(manifest: pd.DataFrame, recipe: Recipe, runner: Runner, skip_bad: bool) -> tuple[Embedder, Source]:
    """The recipe's first embedder for a training set, and that set in the order of its ids, then any speed copies."""
    columns = Columns.of(manifest.sort_values("id"))
    if holds_vectors(columns):
        stored = StoredVectors.of(columns, skip_bad)
        _check_speakers(stored.columns)
        reader = VectorReader(stored.parts.shape[2], stored.columns["long_term"].shape[1], stored.extractor)
        log.info("Training on %d stored vectors of %d dimensions.", len(stored.rows), reader.dimension)
        return reader, stored

    def requests(usable: Columns, speeds: Sequence[float]) -> list[Request]:
        return [Request(copies.voices(usable, speeds), replace(recipe.front_end, covariances=()))]

    (speech,) = _speeches(columns, recipe, runner, skip_bad, requests)
    extractor = _extractor(speech, *_sizes(speech, recipe), recipe, runner)
    return IVectorEmbedder(speech.front_end, extractor), Extraction(Aligner(speech.store, extractor), speech, runner)


def _plain_model(rows: pd.DataFrame, recipe: Recipe, runner: Runner, skip_bad: bool) -> Model:
    """One embedder and one back end, calibrated by a scale and an offset."""
    embedder, source = fit_embedder(rows, recipe, runner, skip_bad)
    training = _labelled(source, recipe.partitioning)
    backend = recipe.fit_backend(training, embedder.kept_means)
    try:
        calibration = held_out.calibration_of(training, source, recipe, embedder.kept_means)
    except NotEnoughDataError as error:
        calibration = None
        log.warning(NOT_CALIBRATED, error)
    return Model(embedder, backend, recipe.scoring, calibration, recipe.calibrated, recipe.partitioning)


def _fused_model(rows: pd.DataFrame, recipe: Recipe, runner: Runner, skip_bad: bool) -> Model:
    """An embedder and a back end for each stream, and the fusion of their scores. The first alone, if that fails."""

    def requests(usable: Columns, speeds: Sequence[float]) -> list[Request]:
        natural, seed = usable.take(is_natural(usable["voice_speed"])), recipe.seed_of_extractor
        folds = held_out_folds(natural["speaker"], natural["session"], natural["sex"], seed)  # T sums by them
        scenes = copies.scenes(natural, folds, recipe.seed)
        heard = [
            Request(copies.some_voices(usable, speeds, share, seed), _as_stream(front_end, recipe.front_end), NOTHING)
            for front_end, share in (Stream(recipe.front_end), *recipe.streams)
        ]
        return heard + [Request(scenes, one.front_end, CHANNEL) for one in heard]

    if rows["speaker"].nunique() < 4 or not rows["speaker"].duplicated().any():
        return _plain_model(rows, recipe, runner, skip_bad)
    if rows["speaker"].nunique() < FEW_SPEAKERS:
        log.warning("With under %d speakers, the ratios are rough. The ready model may do better.", FEW_SPEAKERS)
    speeches = _speeches(Columns.of(rows.sort_values("id")), recipe, runner, skip_bad, requests)
    heard, scenes = speeches[: len(speeches) // 2], speeches[len(speeches) // 2 :]
    fold_of = dict(zip(scenes[0].columns["speaker"], scenes[0].columns["fold"], strict=True))
    sizes, partitioning = _sizes(heard[0], recipe), recipe.partitioning
    by_em = recipe.iterations > 1 or not recipe.principal_start
    trained, embedders = [], []
    for speech, its_scenes in zip(heard, scenes, strict=True):
        folds = np.array([fold_of.get(speaker, -1) for speaker in speech.columns["speaker"]])
        extractors = refine(_extractor(speech, *sizes, recipe, runner, to_refine=True), speech, folds, runner, by_em)
        training = _labelled(Extraction(Aligner(speech.store, extractors[None]), speech, runner), partitioning)
        trained.append(held_out.views_of(training, speech, folds, extractors, its_scenes, recipe, runner))
        embedders.append(IVectorEmbedder(speech.front_end, extractors[None]))
        sizes, partitioning = (recipes.stream_sizes(*sizes) if speech is heard[0] else sizes), WHOLE
    first, *others = runner.local().map(held_out.View.backend, [*views for views in trained])
    model = Model(embedders[0], first, recipe.scoring, None, recipe.calibrated, recipe.partitioning)
    try:
        weigher = held_out.fusion_of(trained, scenes[0].columns, recipe, runner)
    except NotEnoughDataError as error:
        log.warning(NOT_CALIBRATED, error)
        return model
    streams = tuple(backend.without_impostors() for backend in others)
    return replace(
        model, embedder=replace(embedders[0], streams=tuple(embedders[1:])), calibration=weigher, streams=streams
    )


def _as_stream(front_end: FrontEnd, first: FrontEnd) -> FrontEnd:
    """Streams share the first one's bands, and each has a covariance."""
    if front_end.bands != first.bands:
        raise InputError(f"the front end has {first.bands} bands, and a stream {front_end.bands}; give streams=()")
    return replace(front_end, covariances=tuple(front_end.covariances) or ("cepstra",))


def _speeches(
    columns: Columns,
    recipe: Recipe,
    runner: Runner,
    skip_bad: bool,
    wanted: Callable[[Columns, Sequence[float]], list[Request]],
) -> list[Speech]:
    """The features that are `wanted` of the usable recordings and the speeds, at the rate that suits."""
    rate, speeds = choose_rate(columns, recipe.rate), recipe.speeds
    if (columns["voice_speed"] != 1).any():
        log.info("Adding no voices, since the list has its own, in the column voice_speed.")
        speeds = (1.0,)
    while True:  # a second time if some were bad, since the copies must not depend on those
        requests = wanted(columns.adding(source_row=np.arange(len(columns["id"]))), speeds)
        first = requests[0].manifest  # each recording's first copy stands for it, to report faults under its own id
        effects = first["effect"][np.unique(first["source_row"], return_index=True)[1]]
        requests.insert(0, requests[0]._replace(manifest=columns.adding(effect=effects)))
        at_rate = [request._replace(front_end=replace(request.front_end, rate=rate)) for request in requests]
        usable, *speeches = prepare(at_rate, runner, Store(), recipe.partitioning.least_frames, skip_bad)
        _check_speakers(usable.columns)
        if len(usable.rows) == len(columns["id"]):
            return speeches
        columns = columns.take(usable.rows)


def _sizes(speech: Speech, recipe: Recipe) -> tuple[int, int]:
    """The components and the rank. A singular LDA is refused here, before the long work."""
    seconds, front_end = speech.columns["speech_seconds"].sum(), speech.front_end
    components, rank = recipes.fitted_sizes(seconds, len(speech.rows), front_end.step)
    components = recipe.components or components
    rank = recipe.rank or min(rank, components * front_end.dimension)
    speakers, voices = (len(set(speech.columns[name])) for name in ("speaker", "voice"))
    log.info(
        "Training %d components and rank %d on %d recordings of %d speakers (%d voices), %.2f hours of speech.",
        *(components, rank, len(speech.rows), speakers, voices, seconds / 3600),
    )
    most = len(speech.rows) * recipe.partitioning.size - voices
    if recipe.projection == "lda_wccn" and most < rank + front_end.kept_means:
        raise SingularScatterError(most, rank + front_end.kept_means)
    return components, rank


def _extractor(
    speech: Speech, components: int, rank: int, recipe: Recipe, runner: Runner, to_refine: bool = False
) -> Extractor:
    """If it is to be refined, that step is the last of the recipe's iterations."""
    rank, seed = min(rank, components * speech.front_end.dimension), recipe.seed_of_extractor
    steps, start = recipe.iterations - to_refine, recipe.principal_start
    return train_extractor(speech, components, rank, runner, iterations=steps, seed=seed, principal_start=start)


def _labelled(source: Source, partitioning: Partitioning) -> Labelled:
    return source.columns.labelled(source.embed(partitioning).with_long_term())


def _for_vectors(recipe: Recipe, changes: dict[str, Any]) -> Recipe:
    """PLDA alone is the default: a projection before it did nothing for i-vectors, and harmed a neural encoder's."""
    for name in AUDIO_SETTINGS:
        if changes.get(name) is not None:
            raise InputError(f"{name} is a setting of the extractor, and stored vectors have been extracted already")
    return replace(recipe, projection="none") if recipe.projection == "default" else recipe


def _training_rows(manifest: pd.DataFrame, sex: str | None) -> pd.DataFrame:
    need_labels(manifest)
    rows = manifest[manifest["role"] != "test"]
    if rows.empty:
        raise InputError("no recording can train: each has the role test")
    if len(rows) < len(manifest):
        log.info("Leaving out %d recordings whose role is test.", len(manifest) - len(rows))
    if sex:
        log.info("Leaving out %d recordings that are not labelled with the sex %s.", (rows["sex"] != sex).sum(), sex)
        rows = rows[rows["sex"] == sex]
        if rows.empty:
            raise InputError(f"no training recording is labelled with the sex {sex}")
    if len(nameless := rows["id"][rows["speaker"] == ""]):
        advice = "use folders named speaker/file, or a manifest with a speaker column"
        if holds_vectors(rows):
            advice = "add an array `speaker` to an .npz file, or put utt2spk beside an scp file"
        raise InputError(
            f"training needs every recording's speaker, and {len(nameless)} have none, such as {nameless.iloc[0]}; "
            + advice
        )
    _check_speakers(rows)
    return rows


def _check_speakers(rows: Columns | pd.DataFrame) -> None:
    if len(speakers := set(rows["speaker"])) < 2:
        raise NotEnoughDataError(f"training needs at least two speakers; the only one is {speakers.pop()}")
