"""A trained model."""

from dataclasses import dataclass
from pathlib import Path

from ivlib.numerics.backend import Backend, Scoring
from ivlib.numerics.calibration import Calibration
from ivlib.numerics.fusion import Weigher
from ivlib.numerics.partitioning import Partitioning
from ivlib.system import inference, verification
from ivlib.system.embedders import Embedder, VectorReader
from ivlib.system.model_file import read_model, write_model

FORMAT_VERSION = 2  # format 1 always has a front end, and has no streams
READY = Path(__file__).parents[1] / "ready_model.npz"


@dataclass(frozen=True, repr=False)
class Model:
    """A whole system. `partitioning` is UP-AVR's at enrolment, which R = 0 turns off.

    `calibration` belongs to `scoring`, and is None if the training list could not support one.
    `calibrated` says whether trial lists are scored as log-likelihood ratios.
    `streams` are the back ends of the further views, whose cues a `Weigher` needs.
    A model of `synthetic` voices gives ratios for such voices alone.
    """

    embedder: Embedder
    backend: Backend
    scoring: Scoring
    calibration: Calibration | Weigher | None
    calibrated: bool
    partitioning: Partitioning
    streams: tuple[Backend, ...] = ()
    synthetic: bool = False

    embed = inference.embed
    score = inference.score
    verify = verification.verify
    identify = verification.identify

    def __repr__(self) -> str:
        kind = "stored vectors" if isinstance(self.embedder, VectorReader) else "i-vectors"
        state = "calibrated" if self.calibration else "not calibrated"
        return f"<Model: {kind} of {self.embedder.dimension} dimensions, {self.scoring.method} scoring, {state}>"

    def save(self, path: Path | str) -> None:
        """Write the model as one NumPy archive, with its settings as JSON and no pickles."""
        write_model(self, Path(path).expanduser(), FORMAT_VERSION)

    @classmethod
    def load(cls, path: Path | str = READY) -> Model:
        """Read a model's file, or with no path the ready model."""
        return cls(**read_model(Path(path).expanduser(), FORMAT_VERSION))


load = Model.load
