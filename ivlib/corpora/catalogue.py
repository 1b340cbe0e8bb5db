"""From the name or path of a corpus to its protocol."""

from pathlib import Path

from ivlib.corpora.demo import demo_protocol
from ivlib.corpora.librispeech import session_protocol
from ivlib.corpora.own import own_protocol, sre10_protocol
from ivlib.corpora.protocol import Protocol
from ivlib.errors import InputError


def open_protocol(
    corpus: str | Path, data_dir: str | Path | None = None, trials: str | Path | None = None, seed: int = 0
) -> Protocol:
    """The protocol of "demo", "librispeech", or a folder, CSV manifest or Kaldi data folder.

    `data_dir` says where LibriSpeech is. `trials` (a trial list, or NIST's SRE 2010 folder) and `seed` apply to a
    user's corpus: the two built-in protocols are fixed data.
    """
    if corpus in ("demo", "librispeech"):
        if trials:
            raise InputError(f"{trials}: the {corpus} corpus has its own trials; a trial list needs your own corpus")
        return demo_protocol() if corpus == "demo" else session_protocol(data_dir)
    if trials and Path(trials).is_dir():
        return sre10_protocol(Path(corpus), Path(trials))
    return own_protocol(Path(corpus), Path(trials) if trials else None, seed)
