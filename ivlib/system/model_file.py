"""A model's file: a NumPy archive of `settings` as JSON, and arrays. Further streams and views have a prefix."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from ivlib.errors import InputError
from ivlib.files import atomic
from ivlib.numerics.alignment import Mixture
from ivlib.numerics.backend import Affine, Backend, Group, Scoring
from ivlib.numerics.calibration import Calibration
from ivlib.numerics.features import FrontEnd
from ivlib.numerics.fusion import TERMS, Fusion, Weigher
from ivlib.numerics.normalisation import Cohort
from ivlib.numerics.partitioning import Partitioning
from ivlib.numerics.scoring import PLDA
from ivlib.numerics.total_variability import Extractor
from ivlib.numerics.traits import GAUGED, NARROW, Familiar, Gauge
from ivlib.system.aligned import mixture_arrays
from ivlib.system.embedders import Embedder, IVectorEmbedder, VectorReader
from ivlib.system.recipes import RATES
lazy from ivlib.system.model import Model

COHORTS = ("background", "z_cohort", "t_cohort")
PARTITIONING = ("n_partitions", "n_resamplings", "seed")

Parts = dict[str, Any]


def write_model(model: Model, path: Path, version: int) -> None:
    settings, arrays = _of_embedder(model.embedder)
    arrays |= _of_backend(model.backend)
    settings |= {"format": version, "scoring": asdict(model.scoring), "calibration": model.calibration}
    settings |= {"calibrated": model.calibrated, "synthetic": model.synthetic, "streams": []}
    settings |= {name: int(getattr(model.partitioning, name)) for name in PARTITIONING}
    settings["groups"] = [group.sex for group in model.backend.groups]
    if isinstance(model.calibration, Weigher) and isinstance(model.embedder, IVectorEmbedder):
        (gauge, fusion), settings["calibration"] = model.calibration, None
        arrays |= _prefixed("fusion", asdict(fusion)) | _prefixed("regression", asdict(gauge.regression))
        arrays |= _prefixed("whole", gauge.whole._asdict()) | _prefixed("inner", gauge.inner._asdict())
        for i, (its_settings, its_arrays) in enumerate(map(_of_embedder, model.embedder.streams)):
            settings["streams"].append(its_settings)
            arrays |= _prefixed(f"stream{i}", its_arrays)
        for i, backend in enumerate(model.streams):
            arrays |= _prefixed(f"view{i}", _of_backend(backend))
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, settings=np.array(json.dumps(settings)), **arrays)


def read_model(path: Path, latest: int) -> Parts:
    """The fields of a `Model`. The archive's checksums reveal damage."""
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if "ids" in archive:
                raise InputError(f"{path}: holds vectors, not a model; `ivlib train` makes a model of them")
            settings = json.loads(str(archive["settings"]))
            if settings["format"] > latest:
                raise InputError(
                    f"{path}: the model has format {settings['format']}, and this ivlib reads up to {latest}; "
                    "upgrade ivlib"
                )
            try:
                return _fields(settings, dict(archive))
            except InputError as error:  # a setting that no model is written with
                raise ValueError(error) from None
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: the model cannot be read ({error.strerror})") from None
    except Exception as error:  # a damaged archive fails in many ways, in zipfile, NumPy or JSON
        raise InputError(f"{path}: not an ivlib model, or a damaged one ({error})") from None


def _of_embedder(embedder: Embedder) -> tuple[Parts, Parts]:
    """Its settings and its arrays."""
    if isinstance(embedder, VectorReader):
        return {"vectors": asdict(embedder)}, {}
    arrays = _prefixed("ubm", mixture_arrays(embedder.extractor.ubm)) | {"loadings": embedder.extractor.loadings}
    del arrays["ubm/temperature"]  # the front end has it
    return {"front_end": asdict(embedder.front_end)}, arrays


def _of_backend(backend: Backend) -> Parts:
    if not isinstance(backend.projection, Affine):
        raise InputError("a model's file holds its projection as a matrix; see `Affine.read_off`")
    arrays = asdict(backend.projection) | _prefixed("plda", asdict(backend.plda))
    for i, group in enumerate(backend.groups):
        arrays[f"group{i}/mean"] = group.mean
        for cohort in COHORTS:
            arrays |= _prefixed(f"group{i}/{cohort}", getattr(group, cohort)._asdict())
    return arrays


def _fields(settings: Parts, arrays: Parts) -> Parts:
    arrays = {name: one.astype(np.float32) if one.dtype == np.float16 else one for name, one in arrays.items()}
    embedder, sexes = _embedder(settings, arrays), settings["groups"]
    fields = {
        "embedder": embedder,
        "backend": _backend(arrays, sexes, embedder.dimension + embedder.kept_means),
        "scoring": Scoring(**settings["scoring"]),
        "calibration": None,
        "calibrated": settings["calibrated"],
        "partitioning": Partitioning(*(settings[name] for name in PARTITIONING)),
        "synthetic": settings.get("synthetic", False),
    }
    _need(type(fields["calibrated"]) is type(fields["synthetic"]) is bool, "a setting")
    if settings["calibration"] is not None:
        _check({"calibration": np.array(settings["calibration"])}, calibration=(2,))
        fields["calibration"] = Calibration(*settings["calibration"])
    if streams := [_embedder(one, _under(f"stream{i}", arrays)) for i, one in enumerate(settings.get("streams", ()))]:
        fields["embedder"] = embedder = replace(embedder, streams=tuple(streams))
        _, *sizes = np.concatenate(embedder.view_sizes)
        fields["streams"] = tuple(_backend(_under(f"view{i}", arrays), sexes, n) for i, n in enumerate(sizes))
        fields["calibration"] = _weigher(arrays, embedder.view_sizes, embedder.kept_means, streams[-1].kept_means)
    return fields


def _embedder(settings: Parts, arrays: Parts) -> Any:
    if "vectors" in settings:
        return _typed(VectorReader, settings["vectors"])
    named, ubm = dict(settings["front_end"]), _under("ubm", arrays)
    covariances = tuple(named.pop("covariances", ()))
    front_end = replace(_typed(FrontEnd, named), covariances=covariances)
    _need(all(front_end.covariance_sizes), "the list of covariances")
    _need(front_end.rate in RATES and front_end.step > 0 and front_end.cepstra < front_end.bands, "the front end")
    shape = len(ubm["weights"]), front_end.dimension
    _check(ubm, weights=shape[:1], means=shape, variances=shape)
    _check(arrays, loadings=(*shape, arrays["loadings"].shape[-1]))
    is_sound = min(ubm["weights"].min(), ubm["variances"].min()) > 0 and ubm["aligning"].dtype.kind == "i"
    _need(is_sound and np.array_equal(ubm["aligning"], front_end.aligning), "the UBM")
    return IVectorEmbedder(front_end, Extractor(Mixture(**ubm, temperature=front_end.temperature), arrays["loadings"]))


def _backend(arrays: Parts, sexes: list[str], dimension: int) -> Backend:
    size, plda, groups = len(arrays["offset"]), _under("plda", arrays), []
    _check(arrays, matrix=(dimension, size), offset=(size,))
    _check(plda, mean=(size,), basis=(size, size), between=(size,))
    _need(plda["between"].min() >= 0, "PLDA")
    _need(sexes in ([""], ["f"], ["m"], ["f", "m"]), "the list of groups")
    for i, sex in enumerate(sexes):
        _check(group := _under(f"group{i}", arrays), mean=(dimension,))
        cohorts = [Cohort(**_under(name, group)) for name in COHORTS]
        for cohort in cohorts:
            _need(cohort.speakers.dtype.kind == "i" and cohort.speakers.ndim == 1, "a cohort")
            _check(cohort._asdict(), vectors=(len(cohort.speakers), cohort.vectors.shape[1], size))
        groups.append(Group(sex, group["mean"], *cohorts))
    return Backend(Affine(arrays["matrix"], arrays["offset"]), PLDA(**plda), groups)


def _weigher(arrays: Parts, sizes: list[list[int]], *kept_means: int) -> Weigher:
    fusion, regression, *familiar = (_under(name, arrays) for name in ("fusion", "regression", "whole", "inner"))
    views, kinds = sum(map(len, sizes)), (len(fusion["gate"]), TERMS)
    _check(fusion, centres=(2, views), blends=(2, 3, views), gate=kinds, experts=kinds, caution=())
    _check(regression, matrix=(sum(sum(own[:GAUGED]) for own in sizes[:NARROW]) + 2, 3), offset=(3,))
    for one, size in zip(familiar, kept_means, strict=True):
        _check(one, mean=(size,), whitening=(size, size))
    _need(len(sizes) == 3 and fusion["blends"].min() >= 0 and min(fusion["caution"], kinds[0]) > 0, "the fusion")
    return Weigher(Gauge(Familiar(**familiar[0]), Familiar(**familiar[1]), Affine(**regression)), Fusion(**fusion))


def _typed(kind: type, settings: Parts) -> Any:
    """A dataclass from JSON's values, each of its field's type."""
    for name, value in settings.items():
        wanted = kind.__annotations__[name]
        _need(isinstance(value, float | int if wanted is float else wanted), name)
        _need(isinstance(value, str) or 0 <= value < np.inf, name)
    return kind(**settings)


def _check(arrays: Parts, **shapes: tuple[int, ...]) -> None:
    """Each named array must hold finite real numbers, in its shape."""
    for name, shape in shapes.items():
        _need(arrays[name].dtype.kind == "f" and arrays[name].shape == shape, name)
        if not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} holds NaN or infinite numbers")


def _need(is_sound: object, part: str) -> None:
    if not is_sound:
        raise ValueError(f"{part} has a wrong type, shape or value")


def _prefixed(prefix: str, arrays: Any) -> Parts:
    return {f"{prefix}/{name}": value for name, value in arrays.items()}


def _under(prefix: str, arrays: Parts) -> Parts:
    return {name.removeprefix(f"{prefix}/"): one for name, one in arrays.items() if name.startswith(f"{prefix}/")}
