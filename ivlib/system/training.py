"""From a manifest to a trained model."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ivlib.corpora.audio import Header, Recording
from ivlib.corpora.manifests import recordings
from ivlib.corpora.own import fitted_sizes
from ivlib.errors import InputError, NotEnoughDataError
from ivlib.numerics import long_term
from ivlib.numerics.arrays import Floats
from ivlib.numerics.backend import MIN_GROUP_SPEAKERS, Labelled
from ivlib.numerics.calibration import Calibration, calibrate_held_out, speaker_folds
from ivlib.numerics.projections import SingularScatterError
from ivlib.numerics.spectra import FRAMES_PER_SECOND
from ivlib.system.em import check_sizes, train_extractor, unseen_ivectors
from ivlib.system.extraction import Extraction, upavr_cuts
from ivlib.system.model import Model
from ivlib.system.recipes import RECIPES, Recipe
from ivlib.system.runner import Runner
from ivlib.system.speech import Speech, prepare, probe_all

log = logging.getLogger(__name__)


def train(
    manifest: pd.DataFrame,
    recipe: Recipe = RECIPES["default"],
    *,
    sex: str | None = None,
    runner: Runner | None = None,
    skip_bad: bool = False,
) -> Model:
    """Train a system on a manifest, or on one sex of it. Rows whose role is "test" are never used.

    The order of the rows does not matter. Finished stages are kept in the store, so a second call resumes.
    """
    runner = runner or Runner()
    upavr = recipe.n_partitions, recipe.n_resamplings, recipe.seed
    upavr_cuts(*upavr)
    check_sizes(recipe.components, recipe.rank, recipe.front_end.dimension)
    manifest = _training_rows(manifest, sex)
    speech, voices = _voices(manifest, recipe, runner, skip_bad)
    _check_speakers(voices)

    seconds = speech.frames.sum() / FRAMES_PER_SECOND
    components, rank = fitted_sizes(seconds, len(voices))
    components = recipe.components or components
    rank = recipe.rank or min(rank, components * speech.front_end.dimension)
    log.info(
        "Training %d components and rank %d on %d recordings of %d speakers (%d voices), %.2f hours of speech.",
        *(components, rank, len(voices), voices["speaker"].nunique(), voices["voice"].nunique()),
        seconds / 3600,
    )
    _check_scatter(recipe, voices, rank + speech.front_end.kept_means)
    extractor = train_extractor(speech, components, rank, runner, iterations=recipe.iterations, seed=recipe.seed)
    extraction = Extraction(extractor, speech, runner)
    training = labelled(voices, long_term.append(extraction.ivectors(*upavr), speech.mean_cepstra()))
    if (training.sexes != training.groups()).any():
        log.info("One group for all: a group for each sex needs every label, and %d speakers.", MIN_GROUP_SPEAKERS)

    backend = recipe.fit_backend(training)
    try:
        calibration = _calibrate(training, extraction, recipe)
    except NotEnoughDataError as error:
        calibration = None
        log.warning("The model is not calibrated, so it can score but not decide. With speakers held out, %s.", error)
    return Model(speech.front_end, extractor, backend, recipe.scoring, calibration, recipe.calibrated, *upavr)


def labelled(manifest: pd.DataFrame, vectors: Floats, **known: Floats) -> Labelled:
    """Vectors with the labels of the manifest's rows."""
    columns = {"voices": "voice", "speeds": "voice_speed", "sexes": "sex", "sessions": "session"}
    labels = {field: manifest[column].to_numpy() for field, column in columns.items()}
    return Labelled.of(vectors, manifest["speaker"].to_numpy(), **labels, **known)


def _calibrate(training: Labelled, extraction: Extraction, recipe: Recipe) -> Calibration:
    """Calibrate on speakers who are strangers to the back end and to T alike."""
    folds, ids, extractor = speaker_folds(training), np.array(extraction.speech.ids), extraction.extractor
    members, scored = ([extraction.speech.only(set(ids[mask])) for mask in masks] for masks in zip(*folds, strict=True))
    upavr = recipe.n_partitions, recipe.n_resamplings, recipe.seed
    unseen, rows = training.vectors.copy(), np.concatenate([np.flatnonzero(fold.scored) for fold in folds])
    unseen[rows, :, : extractor.rank] = unseen_ivectors(extractor, members, scored, upavr, extraction.runner)
    return calibrate_held_out(training, recipe.fit_backend, recipe.scoring, unseen)


def _training_rows(manifest: pd.DataFrame, sex: str | None) -> pd.DataFrame:
    rows = manifest[manifest["role"] != "test"]
    if len(rows) < len(manifest):
        log.info("Leaving out %d recordings whose role is test.", len(manifest) - len(rows))
    if sex:
        log.info("Leaving out %d recordings that are not labelled with the sex %s.", (rows["sex"] != sex).sum(), sex)
        rows = rows[rows["sex"] == sex]
    if rows.empty:
        raise InputError(
            f"no training recording is labelled with the sex {sex}"
            if sex
            else "no recording can train: each has the role test"
        )
    if len(nameless := rows["id"][rows["speaker"] == ""]):
        raise InputError(
            f"training needs every recording's speaker, and {len(nameless)} have none, such as {nameless.iloc[0]}; "
            "use folders named speaker/file, or a manifest with a speaker column"
        )
    _check_speakers(rows)
    return rows.sort_values("id", ignore_index=True)


def _check_speakers(rows: pd.DataFrame) -> None:
    if rows["speaker"].nunique() < 2:
        raise NotEnoughDataError(f"training needs at least two speakers; the only one is {rows['speaker'].iloc[0]}")


def _check_scatter(recipe: Recipe, voices: pd.DataFrame, dimension: int) -> None:
    """Refuse plain LDA before the long work, if there are too few vectors for S_w to have an inverse."""
    most = len(voices) * (recipe.n_partitions * recipe.n_resamplings + 1) - voices["voice"].nunique()
    if recipe.projection == "lda_wccn" and most < dimension:
        raise SingularScatterError(most, dimension)


def _choose_rate(asked: int | None, headers: dict[Recording, Header]) -> int:
    narrow = [item for item, header in headers.items() if 8000 <= header.rate < 16000]
    if asked:
        rate, reason = asked, "as asked"
    elif narrow:
        rate, reason = (
            8000,
            f"since {len(narrow)} training files are below 16000 Hz, such as {Path(narrow[0].path).name}",
        )
    else:
        rate, reason = 16000, "since no training file is below it"
    log.info("The model's rate is %d Hz, %s.", rate, reason)
    return rate


def _voices(manifest: pd.DataFrame, recipe: Recipe, runner: Runner, skip_bad: bool) -> tuple[Speech, pd.DataFrame]:
    """The speech of every usable recording at each of the recipe's speeds, and a manifest in the same order."""
    originals = recordings(manifest)
    headers, unreadable = probe_all(originals)
    front_end = replace(recipe.front_end, rate=_choose_rate(recipe.rate, headers))
    parts = recipe.n_partitions if recipe.n_resamplings else 1
    speech = prepare(originals, front_end, runner, n_partitions=parts, skip_bad=skip_bad, probed=(headers, unreadable))
    usable = manifest[manifest["id"].isin(speech.ids)]
    if not usable["voice_speed"].eq(1).all():
        log.info("Adding no voices, since the list has its own, in the column voice_speed.")
        return speech, usable
    speeches, tables = ([speech], [usable]) if 1 in recipe.speeds else ([], [])
    by_id = {item.id: item for item in originals}
    for speed in sorted(set(recipe.speeds) - {1}):
        suffix = f" at speed {speed}"
        copies = {by_id[name]._replace(id=name + suffix, speed=speed): headers[by_id[name]] for name in speech.ids}
        speeches.append(
            prepare(list(copies), front_end, runner, n_partitions=parts, skip_bad=True, probed=(copies, {}))
        )
        table = usable.assign(id=usable["id"] + suffix, voice=usable["voice"] + suffix, voice_speed=speed)
        tables.append(table[table["id"].isin(speeches[-1].ids)])
    chunks, ids = [chunk for one in speeches for chunk in one.chunks], [name for one in speeches for name in one.ids]
    joined = Speech(front_end, chunks, ids, np.concatenate([one.frames for one in speeches]))
    return joined, pd.concat(tables, ignore_index=True)
