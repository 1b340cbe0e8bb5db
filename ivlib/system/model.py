"""A trained model, and its file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ivlib.errors import InputError
from ivlib.files import atomic
from ivlib.numerics.alignment import Mixture
from ivlib.numerics.backend import Backend, Group, Scoring
from ivlib.numerics.calibration import Calibration
from ivlib.numerics.features import FrontEnd
from ivlib.numerics.normalisation import Cohort
from ivlib.numerics.scoring import PLDA
from ivlib.numerics.total_variability import Extractor
from ivlib.system.extraction import mixture_arrays

FORMAT_VERSION = 1
COHORTS = ("background", "z_cohort", "t_cohort")
PLAIN_SETTINGS = ("calibrated", "n_partitions", "n_resamplings", "seed")


@dataclass(frozen=True)
class Model:
    """A whole system. N, R and the seed are those of UP-AVR at enrolment, which R = 0 turns off.

    `calibration` belongs to `scoring`, and is None if the training list could not support one.
    `calibrated` says whether trial lists are scored as log-likelihood ratios.
    """

    front_end: FrontEnd
    extractor: Extractor
    backend: Backend
    scoring: Scoring
    calibration: Calibration | None
    calibrated: bool
    n_partitions: int
    n_resamplings: int
    seed: int

    def gives_ratios(self, scoring: Scoring) -> bool:
        """Whether a trial list that is scored in this way gets log-likelihood ratios."""
        return self.calibrated and self.calibration is not None and scoring == self.scoring

    def save(self, path: Path | str) -> None:
        """Write the model as one NumPy archive, with its settings as JSON and no pickles."""
        backend = self.backend
        settings = {
            "format": FORMAT_VERSION,
            "front_end": asdict(self.front_end),
            "scoring": asdict(self.scoring),
            "groups": [group.sex for group in backend.groups],
            **{name: getattr(self, name) for name in PLAIN_SETTINGS},
            "calibration": self.calibration,
        }
        arrays = {
            "settings": np.array(json.dumps(settings)),
            **{f"ubm/{name}": value for name, value in mixture_arrays(self.extractor.ubm).items()},
            "loadings": self.extractor.loadings,
            "matrix": backend.matrix,
            "offset": backend.offset,
            **{f"plda/{name}": value for name, value in asdict(backend.plda).items()},
        }
        for i, group in enumerate(backend.groups):
            arrays[f"group{i}/mean"] = group.mean
            for cohort in COHORTS:
                arrays |= {
                    f"group{i}/{cohort}/{name}": value for name, value in getattr(group, cohort)._asdict().items()
                }
        with atomic(Path(path)) as scratch, scratch.open("wb") as file:
            np.savez(file, **arrays)

    @classmethod
    def load(cls, path: Path | str) -> "Model":
        """Read a model's file. The archive's checksums reveal damage."""
        try:
            with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
                settings = json.loads(str(archive["settings"]))
                if settings["format"] > FORMAT_VERSION:
                    raise InputError(
                        f"{path}: the model has format {settings['format']}, and this ivlib reads up to "
                        f"{FORMAT_VERSION}; upgrade ivlib"
                    )
                return cls._from(settings, dict(archive))
        except InputError:
            raise
        except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
            raise InputError(f"{path}: the model cannot be read ({error.strerror})") from None
        except Exception as error:  # a damaged archive fails in many ways, in zipfile, NumPy or JSON
            raise InputError(f"{path}: not an ivlib model, or a damaged one ({error})") from None

    @classmethod
    def _from(cls, settings: dict[str, Any], arrays: dict[str, Any]) -> "Model":
        def under(prefix: str) -> dict[str, Any]:
            return {name.removeprefix(prefix): value for name, value in arrays.items() if name.startswith(prefix)}

        if not all(np.isfinite(value).all() for value in arrays.values() if value.dtype.kind == "f"):
            raise ValueError("it holds NaN or infinite numbers")
        groups = [
            Group(sex, arrays[f"group{i}/mean"], *(Cohort(**under(f"group{i}/{cohort}/")) for cohort in COHORTS))
            for i, sex in enumerate(settings["groups"])
        ]
        model = cls(
            FrontEnd(**settings["front_end"]),
            Extractor(Mixture(**under("ubm/")), arrays["loadings"]),
            Backend(arrays["matrix"], arrays["offset"], PLDA(**under("plda/")), groups),
            Scoring(**settings["scoring"]),
            settings["calibration"] and Calibration(*settings["calibration"]),
            *(settings[name] for name in PLAIN_SETTINGS),
        )
        shape = (*model.extractor.ubm.means.shape, len(model.backend.matrix) - model.front_end.kept_means)
        if model.extractor.loadings.shape != shape or shape[1] != model.front_end.dimension:
            raise ValueError("its parts do not fit together")
        return model
