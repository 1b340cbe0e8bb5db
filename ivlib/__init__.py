"""I-vector speaker verification with utterance partitioning (Rao and Mak, 2013).

    model = ivlib.train("training")
    scores = model.score("test", "trials.txt")
    ivlib.evaluate("trials.txt", scores)["eer"]
    model.verify("known.wav", "unknown.wav").llr

Five layers, each importing only from those before it: `numerics`, `corpora`, `system`, `study` and `views`.
"""

lazy from ivlib.errors import InputError
lazy from ivlib.system.evaluation import evaluate
lazy from ivlib.system.model import load
lazy from ivlib.system.training import train

__version__ = "0.2.0"
__all__ = ["InputError", "evaluate", "load", "train"]
