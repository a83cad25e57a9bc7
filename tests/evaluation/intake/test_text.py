"""Text in every promised encoding is read, and a guessed encoding is reported."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.intake import IntakeError, open_bundle, read_json, read_text
from evaluation.intake.text import decode
from tests.support.files import write, write_folder
from tests.support.scoring import check, rubric_of, score

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]


def read(folder, data):
    with open_bundle(write(folder / "a.csv", data)) as files:
        return read_text(files, "a.csv"), files.encoding_notes


@pytest.mark.parametrize("encoding", [*UNICODE, "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_unicode_is_read_without_a_note(tmp_path, encoding):
    text = "id,answer\nq1,Café\nq2,肝脏\nq3,печень\n"
    assert read(tmp_path, text.encode(encoding)) == (text, {})


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")), st.sampled_from(UNICODE))
def test_any_unicode_text_is_read(text, encoding):
    assert decode(f"id\n{text}".encode(encoding), "a.csv") == f"id\n{text}"


@pytest.mark.parametrize(
    ("encoding", "named", "answer"),
    [
        *(("cp1252", "Windows-1252", text) for text in ("Café", "5 µm at 37°C", "12×10 mm", "Größe", "“no”")),
        *(("gbk", "GBK", text) for text in ("肝脏", "左肾囊肿", "是")),
    ],
)
def test_other_encoding_is_read_and_noted_with_a_line(tmp_path, encoding, named, answer):
    text = f"id,answer\r\nq1,{answer}\r\nq2,B\r\n"
    found, notes = read(tmp_path, text.encode(encoding))
    assert found == text
    assert f"read as {named}" in notes["a.csv"]
    assert f"Line 2 was read as “q1,{answer}”." in notes["a.csv"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_large_table_whose_only_accent_is_in_its_last_row(tmp_path, encoding):
    text = "id,answer\n" + "".join(f"q{number},a simple cyst\n" for number in range(100_000)) + "q,Ménière\n"
    found, notes = read(tmp_path, text.encode(encoding))
    assert found.endswith("\nq,Ménière\n")
    assert ["Line 100,002 was read as “q,Ménière”" in note for note in notes.values()] == (
        [] if encoding == "utf-8" else [True]
    )


def test_long_line_is_quoted_around_its_first_accent(tmp_path):
    [note] = read(tmp_path, ("a cyst " * 1_000 + "Café" + " a cyst" * 1_000).encode("cp1252"))[1].values()
    assert "cyst Café a" in note
    assert len(note) < 300


@pytest.mark.parametrize(
    "data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"id,answer\nq1,B\n" * 9 + b"\0", b"\xff\xfea"]
)
def test_what_is_not_text_is_refused(tmp_path, data):
    with pytest.raises(IntakeError, match=r"a\.csv is not text"):
        read(tmp_path, data)


@pytest.mark.parametrize("text", ['```json\n{"a": "```"}\n```', '/* Mine */ {"a": "```"} // Done'])
def test_json_document_may_have_a_fence_or_comments_around_it(tmp_path, text):
    with open_bundle(write(tmp_path / "a.json", text.encode())) as files:
        assert read_json(files, "a.json") == {"a": "```"}


def encoding_messages(problems):
    return [problem.message for problem in problems if problem.code == "encoding"]


def test_sender_is_warned_of_their_file_and_only_the_organizer_of_the_ground_truth(tmp_path):
    files = {
        "truth/qa.csv": "id,answer\nq1,yes\nq2,Sjögren\n".encode("cp1252"),
        "truth/splits.csv": b"id,split\nq1,public\nq2,private\n",
        "run.csv": "id,answer\nq1,Café\nq2,no\n".encode("cp1252"),
        "short.csv": "id,answer\nq1,Café\n".encode("cp1252"),
    }
    truth = write_folder(tmp_path, files) / "truth"
    rubric = rubric_of(truth, kind="vqa")
    result = score(tmp_path / "run.csv", truth, kind="vqa", split="public")

    assert ["q2,Sjögren" in message for message in encoding_messages(rubric.warnings)] == [True]
    assert "Sjögren" not in result.model_dump_json() + rubric.brief().model_dump_json()
    invalid = score(tmp_path / "short.csv", truth, kind="vqa")
    for problems in (result.problems, check(tmp_path / "run.csv", truth, kind="vqa"), invalid.problems):
        assert ["q1,Café" in message for message in encoding_messages(problems)] == [True]


def test_plug_in_kind_warns_once_and_only_in_the_split_of_the_files_case(toy_kinds, tmp_path):
    files = {
        "truth/answers.json": json.dumps({"answers": "yes", "other": "no"}).encode(),
        "truth/splits.csv": b"id,split\nother,public\nanswers,private\n",
        "answers.json": '{"answers": "Café", "other": "no"}'.encode("cp1252"),
    }
    truth = write_folder(tmp_path, files) / "truth"
    results = [score(tmp_path / "answers.json", truth, kind="quiz", split=s) for s in ("public", "private")]
    assert [len(encoding_messages(result.problems)) for result in results] == [0, 1]
