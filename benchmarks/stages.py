"""One stage at a time, at the paper's sizes. Where two sides should compute the same thing, that is checked."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

from benchmarks import kaldi
from benchmarks.inputs import RATE, Inputs
from benchmarks.measure import Cost, Line, against, run, timed
from benchmarks.recipe import FEATURES
from ivlib.corpora.audio import Recording
from ivlib.numerics import total_variability, ubm
from ivlib.numerics.alignment import Mixture, Posteriors, Statistics, align, statistics
from ivlib.numerics.arrays import Floats, Mask
from ivlib.numerics.effects import Effect
from ivlib.numerics.features import FrontEnd
from ivlib.numerics.metrics import error_rates
from ivlib.numerics.partitioning import Partitioning
from ivlib.numerics.scoring import SVM, unit
from ivlib.numerics.total_variability import Extractor
from ivlib.system.hearing import NOTHING, Ear, Version, read_features

EXTRACT = "ivector-extract --compute-objf-change=false model ark,s,cs:$set.feats ark,s,cs:$set.post ark:$set.ivectors"
CUTS = Partitioning(4, 4).cuts()
THREE_MINUTES = 18_000


def front_end(inputs: Inputs) -> Iterator[Line]:
    folder, count, seconds = inputs.folder(), inputs.scaled(500), 0.0
    paths = [folder / f"{number:06}.wav" for number in range(count)]
    for path, samples in zip(paths, inputs.signals(), strict=False):
        soundfile.write(path, samples, RATE)
        seconds += len(samples) / RATE
    soundfile.write(folder / "none.wav", np.tile([0.5, -0.5], 400), RATE)
    (folder / "all.scp").write_text("".join(f"{path.stem} {path.name}\n" for path in paths))
    (folder / "none.scp").write_text("none none.wav\n")
    theirs, kept = kaldi.net_cost(FEATURES, folder), sum(map(len, kaldi.read_arrays(folder / "all.feats")))
    for name, warping in (("mean normalisation", False), ("warping", True)):
        cost, frames = timed(folder, _features, paths, FrontEnd(warping=warping))
        work = f"Front end with {name}, {seconds / 60:.0f} min of {inputs.speech}"
        yield (ours := Line(work, "ivlib", cost, note=f"{frames} speech frames"))
        yield against(ours, "Kaldi", theirs, 2, f"{kept} speech frames; sliding means, and no warping")


def ubm_step(inputs: Inputs) -> Iterator[Line]:
    folder, mixture, frames = inputs.folder(), inputs.mixture, inputs.frames[:100_000]
    cost, means = timed(folder, _ubm_step, mixture, frames)
    work = f"UBM EM step, {len(frames)} frames of {inputs.speech}"
    yield (ours := _ours(inputs, work, cost, len(frames) * _frame_operations(mixture)))
    kaldi.write_mixture(folder / "ubm", mixture)
    kaldi.write_inputs(folder, np.array_split(frames, 100))
    cost = kaldi.net_cost("gmm-global-acc-stats ubm ark,s,cs:$set.feats $set.acc", folder)
    run("gmm-global-est --min-gaussian-occupancy=0 --remove-low-count-gaussians=false ubm all.acc next", folder)
    steps = {"Kaldi": (cost, kaldi.read_means(folder / "next", mixture.means.shape), 4)}
    steps["scikit-learn"] = (*timed(folder, _sklearn_step, mixture, frames), 3)
    alive = ubm.expect(mixture, frames).counts >= 2
    for side, (cost, theirs, target) in steps.items():
        moves = (found - mixture.means[alive] for found in (means, theirs[alive]))
        yield against(ours, side, cost, target, _agreement("moves of the means", *moves, 0.1))


def alignment(inputs: Inputs) -> Iterator[Line]:
    folder, mixture, recordings = inputs.folder(), inputs.mixture, inputs.windows(inputs.scaled(20), THREE_MINUTES)
    cost, counts = timed(folder, _counts, mixture, recordings)
    work = f"Alignment and statistics, {len(recordings)} x 3 min of {inputs.speech}"
    note = f"{len(align(mixture, recordings[0])[0].weights) / THREE_MINUTES:.1f} components a frame"
    yield (ours := _ours(inputs, work, cost, len(recordings) * THREE_MINUTES * _frame_operations(mixture), note))
    cost, posteriors = _kaldi_alignment(folder, mixture, recordings)
    components, weights = zip(*(pair for frame in posteriors[0] for pair in kaldi.decode(frame).items()), strict=True)
    check = _agreement("counts", counts[0], np.bincount(components, weights, len(mixture.weights)), 0.05)
    yield against(ours, "Kaldi", cost, 2.5, f"{check}; Kaldi only aligns")


def total_variability_step(inputs: Inputs) -> Iterator[Line]:
    folder, extractor, utterances = _statistics_for_both(inputs)
    cost, cross = timed(folder, _expect, extractor, utterances)
    operations = len(utterances) * (2 * _product_operations(extractor) + extractor.rank**3)
    yield (ours := _ours(inputs, f"Total variability E step, {len(utterances)} recordings", cost, operations))
    options = "--num-threads=1 --compute-auxf=false --update-variances=false"
    accumulate = f"ivector-extractor-acc-stats {options} model ark,s,cs:$set.feats ark,s,cs:$set.post acc"
    cost, theirs = kaldi.net_cost(accumulate, folder), kaldi.read_cross_sums(folder / "acc", extractor.loadings.shape)
    yield against(ours, "Kaldi", cost, 10, _agreement("sums", cross, theirs.reshape(cross.shape), 1e-3))


def extraction(inputs: Inputs) -> Iterator[Line]:
    folder, extractor, utterances = _statistics_for_both(inputs)
    cost, vectors = timed(folder, Extractor.ivectors, extractor, utterances)
    operations = len(utterances) * (_product_operations(extractor) + extractor.rank**3 / 3)
    yield (ours := _ours(inputs, f"Extraction from statistics, {len(utterances)} recordings", cost, operations))
    cost, theirs = _kaldi_ivectors(folder)
    yield against(ours, "Kaldi", cost, 15, _agreement("i-vectors", vectors, theirs, 1e-3))


def upavr(inputs: Inputs) -> Iterator[Line]:
    folder, extractor, recordings = inputs.folder(), inputs.extractor, inputs.windows(inputs.scaled(12), THREE_MINUTES)
    cost, vectors = timed(folder, _upavr, extractor, recordings)
    operations = len(vectors) * (_product_operations(extractor) + extractor.rank**3 / 3)
    operations += len(recordings) * THREE_MINUTES * _frame_operations(extractor.ubm)
    work = f"17 UP-AVR i-vectors, {len(recordings)} x 3 min of {inputs.speech}"
    yield (ours := _ours(inputs, work, cost, operations))
    aligning, posteriors = _kaldi_alignment(folder, extractor.ubm, recordings)
    parts = [
        (number, np.flatnonzero(cut.parts(THREE_MINUTES, str(number)) == part))
        for number in range(len(recordings))
        for cut in CUTS
        for part in range(cut.n_partitions)
    ]
    features = [recordings[number][rows] for number, rows in parts]
    kaldi.write_inputs(folder, features, [[posteriors[number][t] for t in rows] for number, rows in parts])
    kaldi.write_extractor(folder / "model", extractor.ubm, extractor.loadings)
    extracting, theirs = _kaldi_ivectors(folder)
    yield against(ours, "Kaldi", aligning.then(extracting), 10, _agreement("i-vectors", vectors, theirs, 0.1))


def metrics(inputs: Inputs) -> Iterator[Line]:
    folder, rng = inputs.folder(), np.random.default_rng(0)
    target = rng.random(inputs.scaled(2_000_000)) < 0.01
    scores = rng.normal(3.0 * target)
    cost, rates = timed(folder, error_rates, scores, target)
    yield (ours := Line(f"EER and both minDCFs, {len(scores)} synthetic trials", "ivlib", cost))
    cost, (p_fa, p_hit, _) = timed(folder, _roc_curve, scores, target)
    theirs = [np.interp(0, p_fa + p_hit - 1, p_fa), *(np.min(1 - p_hit + price * p_fa) for price in (9.9, 999))]
    yield against(ours, "roc_curve", cost, 2, _agreement("rates", np.array([*rates.values()]), np.array(theirs), 1e-9))


def svms(inputs: Inputs) -> Iterator[Line]:
    folder, rng, count = inputs.folder(), np.random.default_rng(0), inputs.scaled(1000)
    background = unit(rng.standard_normal((633, 150)))
    for parts in (1, 17):
        targets = unit(rng.standard_normal((count, 1, 150)) + 0.5 * rng.standard_normal((count, parts, 150)))
        cost, machines = timed(folder, SVM.rows, SVM(background, np.arange(633)), targets[:, None])
        yield (ours := Line(f"{count} SVMs, {parts} against 633 synthetic vectors", "ivlib", cost))
        cost, theirs = timed(folder, _svc_loop, targets, background)
        yield against(ours, "SVC", cost, 2, _agreement("machines", machines, theirs, 0.01))


def _ours(inputs: Inputs, work: str, cost: Cost, operations: float, note: str = "") -> Line:
    note = "; ".join(filter(None, [f"products run at {inputs.product_rate / 1e9:.0f} GFLOP/s", note]))
    return Line(work, "ivlib", cost, share=operations / cost.seconds / inputs.product_rate, note=note)


def _frame_operations(mixture: Mixture) -> int:
    return 2 * mixture.coefficients.size


def _product_operations(extractor: Extractor) -> int:
    """For one utterance's precision and linear term."""
    return len(extractor.loadings) * extractor.rank * (extractor.rank + 1) + 2 * extractor.loadings.size


def _agreement(what: str, ours: Floats, theirs: Floats, tolerance: float) -> str:
    gap = np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)
    if not gap <= tolerance:
        raise SystemExit(f"the two sides' {what} differ by {gap:.2g} of their size, past the limit of {tolerance:g}")
    return f"{what} differ by {gap:.1g}"


def _statistics_for_both(inputs: Inputs) -> tuple[Path, Extractor, list[Statistics]]:
    """Kaldi takes only frames, so each component's statistics become one frame: their mean, weighted by the count."""
    folder, extractor, mixture = inputs.folder(), inputs.extractor, inputs.mixture
    utterances = [
        statistics(mixture, frames, align(mixture, frames)[0]) for frames in inputs.windows(inputs.scaled(256), 9000)
    ]
    means = [sums.reshape(mixture.means.shape) / np.maximum(counts.T, 1e-20) for counts, sums in utterances]
    weights = [[kaldi.encode(*pair) for pair in enumerate(counts[0].tolist())] for counts, _ in utterances]
    kaldi.write_inputs(folder, means, weights)
    whitened = Mixture(mixture.weights, np.zeros_like(mixture.means), np.ones_like(mixture.means))
    kaldi.write_extractor(folder / "model", whitened, extractor.loadings)
    return folder, extractor, utterances


def _kaldi_alignment(folder: Path, mixture: Mixture, recordings: list[Floats]) -> tuple[Cost, list[list[bytes]]]:
    kaldi.write_mixture(folder / "ubm", mixture)
    kaldi.write_inputs(folder, recordings)
    cost = kaldi.net_cost(f"{kaldi.ALIGN} ubm ark,s,cs:$set.feats ark:$set.post", folder)
    return cost, kaldi.read_posteriors(folder / "all.post")


def _kaldi_ivectors(folder: Path) -> tuple[Cost, Floats]:
    return kaldi.net_cost(EXTRACT, folder), np.array(kaldi.read_arrays(folder / "all.ivectors"))[:, 1:]


# What is timed. scikit-learn is imported late, so that it takes no memory on ivlib's side.


def _features(paths: list[Path], settings: FrontEnd) -> int:
    versions = {"": Version(Effect(), (Ear(settings, NOTHING),))}
    return sum(len(one["frames 0"]) for path in paths for _, one in read_features(Recording("", str(path)), versions))


def _ubm_step(mixture: Mixture, frames: Floats) -> Floats:
    return ubm.maximise(ubm.expect(mixture, frames)).means


def _sklearn_step(mixture: Mixture, frames: Floats) -> Floats:
    """Its two private steps, in float32, since `fit` would add a second E step."""
    from sklearn.mixture import GaussianMixture

    model = GaussianMixture(len(mixture.weights), covariance_type="diag")
    model.weights_ = mixture.weights.astype(np.float32)
    model.means_, model.precisions_cholesky_ = mixture.whitening
    model._m_step(frames, model._e_step(frames)[1])
    return model.means_


def _counts(mixture: Mixture, recordings: list[Floats]) -> list[Floats]:
    return [statistics(mixture, frames, align(mixture, frames)[0]).counts[0] for frames in recordings]


def _expect(extractor: Extractor, utterances: list[Statistics]) -> Floats:
    return total_variability.expect(extractor, utterances).cross


def _upavr(extractor: Extractor, recordings: list[Floats]) -> Floats:
    aligned: list[Posteriors] = [align(extractor.ubm, frames)[0] for frames in recordings]
    return extractor.ivectors(
        statistics(extractor.ubm, frames, aligned[number], cut.parts(len(frames), str(number)))
        for number, frames in enumerate(recordings)
        for cut in CUTS
    )


def _roc_curve(scores: Floats, target: Mask) -> tuple[Floats, Floats, Floats]:
    from sklearn.metrics import roc_curve

    return roc_curve(target, scores)


def _svc_loop(targets: Floats, background: Floats) -> Floats:
    from sklearn.svm import SVC

    labels = np.arange(targets.shape[1] + len(background)) < targets.shape[1]
    fitted = (
        SVC(kernel="linear", class_weight="balanced").fit(np.vstack([own, background]), labels) for own in targets
    )
    return np.array([[*machine.coef_[0], *machine.intercept_] for machine in fitted])
