"""Kaldi's data folders, of audio or of vectors."""

import os
from pathlib import Path

import pandas as pd

from ivlib.corpora.audio import has_sides
from ivlib.corpora.columns import checked, respell
from ivlib.corpora.names import as_text, on_disk
from ivlib.corpora.pipes import decoded_file
from ivlib.corpora.tables import open_text, to_number
from ivlib.corpora.vectors import read_arks
from ivlib.errors import InputError

SIDES = {"A": "A", "B": "B", "1": "A", "2": "B"}


def read_kaldi(folder: Path) -> pd.DataFrame:
    """`wav.scp`, with `reco2file_and_channel`, `segments`, `utt2spk` and `spk2gender` if present.

    Segments of one recording share a session.
    """
    source = folder / "wav.scp"
    frame = audio = _read_audio(source)
    if (folder / "segments").exists():
        source = folder / "segments"
        frame = _read_segments(source)
        frame["path"] = _look_up(frame["session"], source, audio, "wav.scp")
        piped, side = (frame["session"].map(audio.set_index("id")[name]) for name in ("piped", "channel"))
        frame["channel"] = side.where((piped != "") | (frame["channel"] == ""), frame["channel"])
    frame = frame.drop(columns="piped", errors="ignore")
    if (utt2spk := folder / "utt2spk").exists():
        _look_up(_read_map(utt2spk, "speaker")["id"], utt2spk, frame, source.name)
    return checked(_with_speakers(frame, source), source)


def read_kaldi_vectors(source: Path) -> pd.DataFrame:
    """The vectors that an scp file lists, with the labels beside it. Kaldi drops recordings, so labels may be spare."""
    frame = _read_map(source, "path")
    if (piped := frame["path"].map(_is_command)).any():
        raise InputError(
            f"{source}, line {piped.idxmax()}: a shell command is never run; name an ark file and a position"
        )
    places = frame["path"].str.extract(r"^(.+?)(?::(\d+))?$")
    frame["path"] = _kaldi_paths(places[0].tolist(), source.parent.resolve())
    frame["vector"] = read_arks(frame["path"], places[1].fillna(0).astype(int), source)
    if (segments := source.with_name("segments")).exists():
        frame["session"] = frame["id"].map(_read_segments(segments).set_index("id")["session"])
    return checked(_with_speakers(frame, source), source)


def _read_audio(source: Path) -> pd.DataFrame:
    """Each recording's `path` and `channel`, and the channel again as `piped` if its command picks one."""
    frame, found = _read_map(source, "path"), []
    for line, text in frame["path"].items():
        if not (entry := decoded_file(text) if _is_command(text) else (text, "")):
            raise InputError(
                f"{source}, line {line}: a shell command is never run, and this one is not a plain decoding by flac, "
                "sph2pipe, sox or ffmpeg; run it yourself, and list the file that it writes"
            )
        found.append(entry)
    frame["path"] = _kaldi_paths([path for path, _ in found], source.parent.resolve())
    frame["channel"] = frame["piped"] = [channel for _, channel in found]
    if (sides := source.with_name("reco2file_and_channel")).exists():
        paths = frame[frame["piped"] == ""].reset_index().set_index("id")
        for line, (recording, text) in _read_map(sides, "channel").iterrows():
            if recording in paths.index and has_sides(paths["path"][recording]):  # a mono file is one side already
                if (side := text.split()[-1].upper()) not in SIDES:
                    raise InputError(f"{sides}, line {line}: the channel must be A, B, 1 or 2; got {side!r}")
                frame.loc[paths["index"][recording], "channel"] = SIDES[side]
    return frame


def _is_command(text: str) -> bool:
    return "|" in (text[0], text[-1])


def _with_speakers(frame: pd.DataFrame, source: Path) -> pd.DataFrame:
    """Add the speakers and sexes from the lists beside `source`, if it has any."""
    if (utt2spk := source.with_name("utt2spk")).exists():
        frame["speaker"] = _look_up(frame["id"], source, _read_map(utt2spk, "speaker"), "utt2spk")
        if (spk2gender := source.with_name("spk2gender")).exists():
            sexes = _read_map(spk2gender, "sex")
            frame["sex"] = frame["speaker"].map(respell(sexes["sex"], "sex", spk2gender).set_axis(sexes["id"]))
    return frame


def _read_map(path: Path, name: str) -> pd.DataFrame:
    """Each line's first word as `id` and the rest as `name`, indexed by line number."""
    with open_text(path) as file:
        rows = {line: fields for line, text in enumerate(file, 1) if (fields := text.strip().split(maxsplit=1))}
    for line, fields in rows.items():
        if len(fields) < 2:
            raise InputError(f"{path}, line {line}: {fields[0]!r} has no {name}")
    frame = pd.DataFrame(list(rows.values()), index=list(rows), columns=["id", name], dtype=str)
    if (repeated := frame["id"].duplicated()).any():
        line = repeated.idxmax()
        raise InputError(f"{path}, line {line}: the id {frame['id'][line]!r} is repeated")
    return frame


def _read_segments(path: Path) -> pd.DataFrame:
    segments, rows = _read_map(path, "segment"), []
    for line, text in segments["segment"].items():
        recording, *fields = text.split()
        times, channel = [to_number(field) for field in fields[:2]], " ".join(fields[2:])
        if len(times) < 2 or any(map(pd.isna, times)) or channel not in ("", "0", "1"):
            raise InputError(f"{path}, line {line}: expected `id recording start end`, with the times in seconds")
        rows.append((recording, *times, channel and "AB"[int(channel)]))
    return pd.DataFrame(rows, segments.index, ["session", "start", "end", "channel"]).assign(id=segments["id"])


def _look_up(keys: pd.Series, source: Path, table: pd.DataFrame, table_name: str) -> pd.Series:
    """The second column of `table`, by id, for each key. All must be there."""
    if (missing := ~keys.isin(table["id"])).any():
        line = missing.idxmax()
        raise InputError(f"{source}, line {line}: {keys[line]!r} is not in {table_name}")
    return keys.map(table.iloc[:, 1].set_axis(table["id"]))


def _kaldi_paths(paths: list[str], folder: Path) -> list[str]:
    """Relative paths start at the data folder or, as in Kaldi, where the recipe runs: one or two levels up, or here."""
    relative = [path for path in paths if not os.path.isabs(path)][:100]
    starts = (folder, folder.parent.parent, Path.cwd(), folder.parent)
    start = max(starts, key=lambda start: sum(os.path.exists(on_disk(str(start / path))) for path in relative))
    return [as_text(os.path.normpath(os.path.join(start, path))) for path in paths]
