"""The command line. Its imports are lazy, so each command loads only what it needs, and starts quickly."""

import gc
import json
import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any
lazy from zipfile import is_zipfile

import typer
from typer import Argument, Option
from typer.core import TyperCommand, TyperGroup
lazy import numpy as np

import ivlib
from ivlib.errors import InputError, check_range
from ivlib.files import atomic, cache_dir
from ivlib.views.terminal import log, plain_messages, writable
lazy from ivlib.corpora.audio import Recording
lazy from ivlib.corpora.manifests import read_corpus
lazy from ivlib.corpora.names import on_disk
lazy from ivlib.corpora.trials import pair_lines, read_scores, read_trials, write_scores
lazy from ivlib.corpora.vectors import vector_files, write_vectors
lazy from ivlib.system import cache as kept
lazy from ivlib.system import training
lazy from ivlib.system.evaluation import agreeing, labelled_trials
lazy from ivlib.system.model import Model, load
lazy from ivlib.system.runner import Runner
lazy from ivlib.views import decisions, evaluation
lazy from ivlib.views.batch import run_study

INTERRUPTED = 130  # the exit status after Ctrl-C
KALDI_LISTS = (
    "wav.scp",
    "utt2spk",
    "spk2utt",
    "segments",
    "spk2gender",
    "reco2file_and_channel",
    "xvector.scp",
    "ivector.scp",
)

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model written by `ivlib train`.")]
Corpus = Annotated[
    Path, Argument(metavar="CORPUS", help="A folder of audio, a CSV manifest, a Kaldi folder or vectors.")
]
Trials = Annotated[Path, Argument(metavar="TRIALS", help="A trial list in Kaldi's, VoxCeleb's or NIST's form.")]
Output = Annotated[Path, Option("--output", "-o", metavar="FILE", help="Where to write the result.")]
Partitions = Annotated[int | None, Option(metavar="N", help="UP-AVR's parts of a recording; 4 if only R is given.")]
Resamplings = Annotated[int | None, Option(metavar="R", help="UP-AVR's shuffles of a recording; 4 if only N is given.")]
Jobs = Annotated[int | None, Option("--jobs", "-j", metavar="J", help="Cores to use.  [default: every core]")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Use a Dask cluster that shares this file system.")]
SkipBad = Annotated[bool, Option("--skip-bad", help="Go on without bad recordings, and list them.")]
Channel = Annotated[str, Option(metavar="A|B", help="The channel to read where none is named.  [default: mix down]")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        with plain_messages():
            return super().invoke(ctx)


class _WithPairs(TyperCommand):
    """Makes `-p` take two values each time, which typer has no annotation for."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        next(option for option in self.params if "-p" in option.opts).nargs = 2


app = typer.Typer(
    cls=_Commands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None
)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # chunks fill the cores, and more threads would only spin
    gc.set_threshold(100_000)  # imports make many objects and little garbage
    try:
        app(prog_name="ivlib")
    except SystemExit as end:
        if end.code == INTERRUPTED:
            print("\nInterrupted. The same command goes on from the last finished stage.", file=sys.stderr, flush=True)
            os._exit(INTERRUPTED)  # an ordinary exit would wait for the chunks in hand
        gc.freeze()  # spares the collections at exit
        raise


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ivlib {ivlib.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version and exit.")] = False,
) -> None:
    """I-vector speaker verification with utterance partitioning (Rao and Mak, 2013)."""


@app.command(cls=_WithPairs)
def study(
    notebooks: Annotated[
        list[str] | None, Argument(metavar="[NOTEBOOK]...", help="Numbers, names or paths.  [default: all]")
    ] = None,
    corpus: Annotated[
        str, Option(metavar="NAME|PATH", help="A built-in corpus, such as librispeech, or your own.")
    ] = "demo",
    trials: Annotated[Path | None, Option(metavar="PATH", help="Your own trial list, or NIST's folder.")] = None,
    data: Annotated[Path | None, Option(metavar="DIR", help="The folder that holds LibriSpeech/.")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="Where to write notebooks, figures and tables.")] = Path("results"),
    parameters: Annotated[
        list[str] | None,
        Option("--parameter", "-p", metavar="NAME VALUE", parser=lambda pair: pair, help="Set a notebook parameter."),
    ] = None,
    skip_bad: SkipBad = False,
    jobs: Jobs = None,
) -> None:
    """Run the study's notebooks, and write a report."""
    settings: dict[str, object] = {pair[0]: pair[1] for pair in parameters or ()}
    if skip_bad:
        settings["skip_bad"] = True
    log.info("The report is %s", run_study(corpus, trials, data, out, settings, notebooks or (), jobs))


@app.command()
def train(
    corpus: Corpus,
    output: Output,
    recipe: Annotated[str, Option(metavar="default|paper", help="The values of all that is not given.")] = "default",
    components: Annotated[int | None, Option(metavar="C", help="Gaussians in the UBM.")] = None,
    rank: Annotated[int | None, Option(metavar="K", help="The dimension of an i-vector.")] = None,
    speeds: Annotated[
        str | None, Option(metavar="0.9,1,1.1", help="Playback speeds that make training voices; 1 adds none.")
    ] = None,
    partitions: Partitions = None,
    resamplings: Resamplings = None,
    rate: Annotated[int | None, Option(metavar="8000|16000", help="In Hz.  [default: what the audio allows]")] = None,
    sex: Annotated[str, Option(metavar="m|f", help="Train on one sex only.")] = "",
    seed: Annotated[int, Option(metavar="S", help="The seed of every random choice.")] = 0,
    extractor_seed: Annotated[int | None, Option(metavar="S", help="Another seed for the UBM and T alone.")] = None,
    channel: Channel = "",
    skip_bad: SkipBad = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Train a model on recordings, or stored vectors, with speaker labels."""
    try:
        listed = None if speeds is None else tuple(map(float, speeds.split(",")))
    except ValueError:
        raise InputError(f"--speeds takes numbers, as in 0.9,1,1.1; got {speeds!r}") from None
    sizes = {"components": components, "rank": rank, "n_partitions": partitions, "n_resamplings": resamplings}
    changes: dict[str, Any] = {"speeds": listed, "rate": rate, "seed": seed, "extractor_seed": extractor_seed, **sizes}
    runner, sex, manifest = Runner(jobs, scheduler), _sex(sex), read_corpus(corpus, channel)
    target = writable(output, _files_of(corpus, manifest))
    training.train(manifest, recipe, sex=sex, runner=runner, skip_bad=skip_bad, **changes).save(target)
    log.info("Wrote %s", output)


@app.command()
def extract(
    model: ModelFile,
    corpus: Corpus,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="X.npz, or X.ark or X.scp to write both.")],
    partitions: Partitions = None,
    resamplings: Resamplings = None,
    channel: Channel = "",
    skip_bad: SkipBad = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Write each recording's i-vector, or UP-AVR's RN + 1 of them."""
    runner, system, manifest = Runner(jobs, scheduler), load(model), read_corpus(corpus, channel)
    files = vector_files(output, manifest["id"])
    for file in files:
        writable(file, [model, *_files_of(corpus, manifest)])
    embeddings = system.embed(manifest, partitions, resamplings, runner=runner, skip_bad=skip_bad)
    vectors = embeddings.vectors if partitions is None and resamplings is None else embeddings.parts
    write_vectors(output, vectors, embeddings.columns)
    log.info("Wrote i-vectors of shape %s to %s", vectors.shape, " and ".join(map(str, files)))


@app.command()
def score(
    model: ModelFile,
    corpus: Corpus,
    trials: Trials,
    output: Output,
    method: Annotated[str | None, Option(metavar="cosine|svm|plda", help="[default: the model's]")] = None,
    norm: Annotated[str | None, Option(metavar="none|z|t|zt|as", help="[default: the model's]")] = None,
    svm_c: Annotated[float | None, Option(metavar="C", help="The SVM's penalty.  [default: the model's]")] = None,
    channel: Channel = "",
    skip_bad: SkipBad = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Write `enrol test score` for each trial."""
    runner, system = Runner(jobs, scheduler), load(model)
    asked: dict[str, Any] = {"method": method, "norm": norm, "svm_c": svm_c}
    scoring = replace(system.scoring, **{name: value for name, value in asked.items() if value is not None})
    if svm_c is not None and scoring.method != "svm":
        raise InputError(f"--svm-c needs --method svm; the method is {scoring.method}")
    manifest, table = read_corpus(corpus, channel), read_trials(trials)
    inputs, skipped = [model, trials, *_files_of(corpus, manifest)], Path(f"{output}.skipped")
    target = writable(output, inputs)
    if skip_bad:
        writable(skipped, inputs)
    scores = system.score(manifest, table, scoring, runner=runner, skip_bad=skip_bad, source=trials)

    lost = np.isnan(scores)
    if skip_bad and lost.any():
        with atomic(skipped) as scratch:
            scratch.write_text(pair_lines(table[lost]), encoding="utf-8", newline="\n")
            write_scores(target, table[~lost], scores[~lost])
        log.warning(
            "%d of %d trials name a bad recording and have no score; %s lists them. To evaluate the rest:\n  %s",
            *(lost.sum(), len(lost), skipped),
            shlex.join(map(str, ["ivlib", "evaluate", trials, output, "--without", skipped])),
        )
    else:
        write_scores(target, table, scores)
        if skip_bad:
            skipped.unlink(missing_ok=True)  # an earlier run's list would leave out trials that now have scores
    log.info("Wrote %d scores to %s", len(lost) - np.count_nonzero(lost), output)


@app.command()
def evaluate(
    trials: Trials,
    scores: Annotated[Path, Argument(metavar="SCORES", help="`enrol test score` or `score enrol test`, in any order.")],
    as_json: Json = False,
    p_target: Annotated[float, Option(metavar="P", help="The prior of a target, for the detection cost.")] = 0.01,
    det: Annotated[Path | None, Option(metavar="FIGURE", help="Draw the DET curve, as PNG, PDF or SVG.")] = None,
    without: Annotated[
        Path | None, Option(metavar="FILE", help="Leave out these trials, as listed by `score --skip-bad`.")
    ] = None,
    corpus: Annotated[
        Path | None, Option("--corpus", metavar="CORPUS", help="The trials' corpus, for intervals over its speakers.")
    ] = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep trials whose sides agree in a column, and report each value.")
    ] = None,
) -> None:
    """Print the EER and detection costs of a score list."""
    check_range("the prior of a target", p_target, 1e-9, 1 - 1e-9)
    if det and det.suffix.lower() not in evaluation.FIGURE_SUFFIXES:
        raise InputError(f"{det}: the figure's name must end in one of {', '.join(evaluation.FIGURE_SUFFIXES)}")
    figure = det and writable(det, filter(None, [trials, scores, without, corpus]))
    table = labelled_trials(trials, without)
    values = read_scores(scores, table)
    results = ivlib.evaluate(table, values, p_target, corpus, by)
    if figure:
        kept = agreeing(table, corpus, by) if corpus and by else slice(None)
        evaluation.draw_det(figure, table[kept], values[kept], scores.name, evaluation.caution(results))
    print(json.dumps(results, indent=2) if as_json else evaluation.as_text(results))


@app.command()
def verify(
    files: Annotated[
        list[Path],
        Argument(metavar="[MODEL] ENROLMENT... TEST", help="Audio files of one speaker, then the one in question."),
    ],
    p_target: Annotated[float, Option(metavar="P", help="The prior that the speaker is the same.")] = 0.5,
    sex: Annotated[str, Option(metavar="m|f", help="The enrolled speaker's sex.  [default: from the voice]")] = "",
    channel: Channel = "",
    as_json: Json = False,
) -> None:
    """Decide whether a recording is of the enrolled speaker. With no MODEL, the ready one decides."""
    model, files = _model_and_rest(files)
    if len(files) < 2:
        raise InputError("verifying needs at least one enrolment recording and a test recording")
    # Partitions depend on the id. With none, a file gives one answer whatever its name and folder.
    *enrolments, test = (Recording("", str(file.absolute()), channel.upper()) for file in files)
    verdict = model.verify(enrolments, test, p_target, _sex(sex))
    fields = {**verdict._asdict(), "p_target": p_target}
    print(json.dumps(fields, indent=2) if as_json else decisions.verdict_in_words(model, verdict, p_target))


@app.command()
def identify(
    files: Annotated[
        list[Path],
        Argument(metavar="[MODEL] CORPUS TEST", help="The known speakers, then the audio file in question."),
    ],
    channel: Channel = "",
    skip_bad: SkipBad = False,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Rank the speakers of a corpus by how likely a recording is to be theirs. With no MODEL, the ready one ranks."""
    model, files = _model_and_rest(files, may_name_one=len(files) > 2)
    if len(files) != 2:
        raise InputError(f"identifying needs a corpus and one test recording, after any model; got {len(files)}")
    recording = Recording("", str(files[1].absolute()), channel.upper())
    matches = model.identify(read_corpus(files[0], channel), recording, runner=Runner(jobs), skip_bad=skip_bad)
    fields = [match._asdict() for match in matches]
    print(json.dumps(fields, indent=2) if as_json else decisions.ranking_in_words(model, matches))


@app.command()
def cache(
    clear: Annotated[bool, Option("--clear", help="Remove all but the downloads.")] = False,
) -> None:
    """Show the cache's place and size, or clear it."""
    if clear:
        kept.clear()
        log.info("Cleared. Downloads are kept; to remove them, delete them from %s", cache_dir() / "downloads")
    sizes = {kind: kept.size(paths) for kind, paths in kept.contents().items()}
    print(f"Cache: {cache_dir()}")
    for kind, size in {**sizes, "total": sum(sizes.values())}.items():
        print(f"  {kind:<16}{size / 2**20:10,.1f} MiB")


def _model_and_rest(files: list[Path], may_name_one: bool = True) -> tuple[Model, list[Path]]:
    """The first file is the model if it is named as one, or is an archive. Otherwise the model is the ready one."""
    if may_name_one and (files[0].suffix == ".npz" or is_zipfile(files[0])):
        return load(files[0]), files[1:]
    return load(), files


def _sex(text: str) -> str:
    if text.lower() not in ("", "m", "f", "male", "female"):
        raise InputError(f"the sex must be m or f; got {text!r}")
    return text.lower()[:1]


def _files_of(corpus: Path, manifest: Any) -> list[Path | str]:
    """A corpus's lists and audio, which no output may replace."""
    folder = corpus.parent if corpus.suffix == ".scp" else corpus
    return [corpus, *(folder / name for name in KALDI_LISTS), *map(on_disk, manifest["path"].unique())]
