import csv
import io
import math

import pandas as pd
import pytest
from commands import fill
from hypothesis import given, settings
from hypothesis import strategies as st

import ivlib
from ivlib.corpora.audio import Recording, recordings
from ivlib.corpora.columns import COLUMNS, complete
from ivlib.corpora.manifests import as_manifest, read_corpus, write_manifest
from ivlib.errors import InputError

CLEAN = "id,path,speaker,sex,channel,start,end\n007,a.wav,José,m,A,0.5,2.25\nNA,d/b.wav,NA,f,B,0,\n"
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)
words = st.one_of(
    st.sampled_from(["007", "NA", "1e3", "null", "=1+1", "'=x", "-1", "path"]),
    st.text("ab1é名 ,;\"'#=@", min_size=1, max_size=6).map(str.strip).filter(bool),
)


def read(folder, text, **options):
    (folder / "list.csv").write_bytes(text.encode())
    return read_corpus(folder / "list.csv", **options)


def tree(folder, *names):
    fill(folder, dict.fromkeys(names, ""))
    return read_corpus(folder)[["id", "speaker", "session"]].to_numpy().tolist()


def test_a_clean_manifest(tmp_path):
    manifest = read(tmp_path, CLEAN)
    assert recordings(manifest) == [
        Recording("007", str(tmp_path / "a.wav"), "A", 0.5, 2.25),
        Recording("NA", str(tmp_path / "d/b.wav"), "B", 0, math.inf),
    ]
    labels = manifest[["speaker", "voice", "sex", "session", "role", "voice_speed"]].to_numpy().tolist()
    assert labels == [["José", "José", "m", "", "", 1], ["NA", "NA", "f", "", "", 1]]


SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "letter case": CLEAN.replace("id,path,speaker", "ID,Path,SPEAKER").replace(",A,", ",a,"),
    "stray spaces": CLEAN.replace(",", " ,\xa0 "),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,,,,\n \n"),
    "title": 'My "corpus; 2026\nFile\n\n' + CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace("0.5;2.25", "0,5;2,250"),
    "quoted decimal commas": CLEAN.replace("0.5,2.25", '"0,5","2,25"'),
    "sex spelt out": CLEAN.replace("sex", "Gender").replace(",m,", ",Male,").replace(",f,", ",F,"),
    "units": CLEAN.replace("start,end", "Start (s),End time"),
    "notes": CLEAN.replace("end", "end,notes").replace("2.25", '2.25,"two\nlines"'),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "backslashes": CLEAN.replace("/", "\\"),
    "end of -1": CLEAN.replace("0,\n", ",-1"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_manifest_as_people_save_it(tmp_path, form):
    pd.testing.assert_frame_equal(read(tmp_path, SAVED[form])[list(COLUMNS)], read(tmp_path, CLEAN))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a.wav,ann\n", "`path` column"),
        ("path\n", "empty"),
        ("Title\n\nid,path\nx,a\n\nx,b\n", "line 6: the id 'x' is repeated"),
        ("path\na\na\n", "line 3: the id 'a' is repeated"),
        ("path,speaker\n,ann\n", "line 2: the path is empty"),
        ("path,speaker,sex\na,ann,f\nb,ann,m\n", "line 3: speaker 'ann' is listed as both"),
        ("path,sex\na,1\n", "line 2: the sex must be m or f"),
        ("path,channel\na,1\n", "line 2: the channel must be A or B"),
        ("path,role\na,spare\n", "line 2: the role must be"),
        ("path,start\na,1:30\n", "line 2: the start must be a plain number"),
        ("path,start\na,-2\n", "line 2: the start, -2 s, is negative"),
        ("path,start,end\na,3,2\n", "line 2: the end, 2 s, is not after"),
        ("path,start,end\na,0,5,2,5\n", "line 2: more cells"),
        ('path,start,end\na,0.5,"1,234"\n', "line 2: '1,234' may be a decimal"),
        ("path;start;end\na;0,5;1.234\n", "line 2: '1.234' may be a decimal"),
        ("path,start (ms)\na,500\n", "not in seconds"),
        ("path,Speaker,speaker\na,b,c\n", "two columns"),
        ('path,notes\na,"open\nb,x\n', "line 2: a double quote is never closed"),
    ],
)
def test_a_bad_manifest_names_the_place_and_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=f"list.csv.*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize("time", ["1,200.5", "1.200,5", "1\xa0200,5"])
def test_thousands_that_are_not_in_doubt(tmp_path, time):
    assert read(tmp_path, f"path;end\na;{time}\n")["end"].tolist() == [1200.5]


def test_missing_files_and_other_encodings(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_corpus(tmp_path / "list.csv")
    (tmp_path / "list.csv").write_text(CLEAN, encoding="cp1252")
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_corpus(tmp_path / "list.csv")


def test_default_ids_channels_and_sexes(tmp_path):
    text = "path,channel,start,end,speaker,sex\nx.wav,,,,ann\nc.sph,a,,,ann,f\nc.sph,B,0,2.5\nc.sph,B,2.5,\n"
    manifest = read(tmp_path, text, channel="b")
    assert manifest["id"].tolist() == ["x.wav", "c.sph:A", "c.sph:B:0-2.5", "c.sph:B:2.5-end"]
    assert manifest["channel"].tolist() == ["B", "A", "B", "B"]
    assert manifest["sex"].tolist() == ["f", "f", "", ""]


@seeded
@given(
    rows=st.lists(st.tuples(words, words, st.integers(0, 9999)), min_size=1, max_size=5, unique_by=lambda row: row[0]),
    delimiter=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    title=st.sampled_from(["", "\ufeff", "Recordings, spring\n"]),
    mark=st.sampled_from(".,"),
)
def test_any_dialect_keeps_every_row(tmp_path_factory, rows, delimiter, ending, title, mark):
    rows = [row for row in rows if "'" not in (row[0][0], row[1][0])] or [("a", "b", 1)]
    text = io.StringIO()
    cells = [(name, "a.wav", speaker, str(start / 100).replace(".", mark)) for name, speaker, start in rows]
    csv.writer(text, delimiter=delimiter, lineterminator=ending).writerows([("id", "path", "speaker", "start"), *cells])
    manifest = read(tmp_path_factory.mktemp("dialect"), title + text.getvalue())
    assert manifest[["id", "speaker", "start"]].to_numpy().tolist() == [[a, b, start / 100] for a, b, start in rows]


@seeded
@given(st.lists(st.tuples(words, words, st.floats(0, 1e4)), min_size=1, max_size=5, unique_by=lambda row: row[0]))
def test_a_written_manifest_reads_back_and_holds_no_formula(tmp_path_factory, rows):
    path = tmp_path_factory.mktemp("written") / "list.csv"
    frame = complete(pd.DataFrame(rows, columns=["id", "speaker", "start"]).assign(path="/a.wav", role="test"))
    write_manifest(path, frame)
    pd.testing.assert_frame_equal(read_corpus(path), frame, check_exact=True)
    cells = [cell for row in csv.reader(path.read_text("utf-8").splitlines()) for cell in row]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


@seeded
@given(st.text('ab1,;"\n\t -.', max_size=30))
def test_any_text_gives_a_manifest_or_a_plain_error(tmp_path_factory, text):
    try:
        manifest = read(tmp_path_factory.mktemp("any"), "path,start,speaker\n" + text)
    except InputError as error:
        assert "list.csv" in str(error)
    else:
        assert manifest["id"].is_unique and manifest.notna().all(axis=None)


def test_folder_layouts(tmp_path):
    clutter = ("007/notes.txt", "007/._a.wav", ".trash/x.wav")
    assert tree(tmp_path / "a", "007/a.WAV", "bo/s1/b.mp3", "bo/s1/c.m4a", *clutter) == [
        ["007/a.WAV", "007", ""],
        ["bo/s1/b.mp3", "bo", "s1"],
        ["bo/s1/c.m4a", "bo", "s1"],
    ]
    assert tree(tmp_path / "flat", "a.flac") == [["a.flac", "", ""]]
    assert tree(tmp_path / "wrapped", "wav/bo/s1/a.sph") == [["wav/bo/s1/a.sph", "bo", "s1"]]
    with pytest.raises(InputError, match=r"which folder of dev/bo/s1/a\.wav is the speaker"):
        tree(tmp_path / "deep", "dev/bo/s1/a.wav", "test/al/s1/a.wav")
    with pytest.raises(InputError, match="no audio"):
        tree(tmp_path / "none", "notes.txt")


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    fill(tmp_path, {"elsewhere/a.wav": "", "corpus/bo/b.wav": ""})
    (tmp_path / "corpus/al").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "corpus/bo/loop").symlink_to(tmp_path / "corpus")
    assert tree(tmp_path / "corpus") == [["al/a.wav", "al", ""], ["bo/b.wav", "bo", ""]]


def test_an_offset_with_a_duration_names_a_segment(tmp_path):
    def spans(manifest):
        return manifest[["start", "end"]].to_numpy().tolist()

    expected = [[0, 4], [5, 9.5], [0, math.inf]]
    for start in ("offset", "Start (s)"):
        assert spans(read(tmp_path, f"id;path;{start};duration\nu;a;0;4\nv;a;5;4,5\nw;a;;3\n")) == expected
    table = pd.DataFrame({"id": [*"uvw"], "path": "a", "offset": [0, 5, None], "duration": [4, 4.5, 3]})
    assert spans(as_manifest(table)) == spans(as_manifest(as_manifest(table))) == expected
    for text in ("path,duration\na,0:04\n", "path,offset\na,+02:00\n", "path,onset,offset,duration\na,1,3,2\n"):
        assert spans(read(tmp_path, text)) == [[0, math.inf]]
    assert spans(read(tmp_path, "path,start,end,duration\na,1,2,60\n")) == [[1, 2]]
    with pytest.raises(InputError, match="'duration_ms' is not in seconds"):
        read(tmp_path, "path,offset,duration_ms\na,1,500\n")


def test_conditions_are_not_taken_for_speakers(tmp_path):
    fill(tmp_path, {f"{top}/{person}/a.wav": "" for top in ("dry", "room") for person in "abcdef"})
    trials = pd.DataFrame({"enrol": ["dry", "dry"], "test": ["dry/a/a.wav", "room/a/a.wav"], "target": [True, False]})
    for call in (
        lambda: ivlib.train(tmp_path),
        lambda: ivlib.load().identify(tmp_path, "x.wav"),
        lambda: ivlib.load().score(tmp_path, trials),
        lambda: ivlib.evaluate(trials, [1, 0], corpus=tmp_path),
    ):
        with pytest.raises(InputError, match=r"only the speakers dry, room.*give a CSV manifest"):
            call()
    assert len(read_corpus(tmp_path)) == 12


@pytest.mark.parametrize(("speakers", "sessions"), [("ab", "123"), ("abcd", "123456")])
def test_speakers_may_share_the_names_of_their_sessions(tmp_path, speakers, sessions):
    found = tree(tmp_path, *(f"{speaker}/{session}/a.wav" for speaker in speakers for session in sessions))
    assert {speaker for _, speaker, _ in found} == set(speakers)
