"""I-vector speaker verification with utterance partitioning (Rao and Mak, 2013).

Four layers, each importing only from those before it: `numerics`, `corpora`, `system` and `views`.
"""

__version__ = "0.1.0"
