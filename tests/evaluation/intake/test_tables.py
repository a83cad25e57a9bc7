"""Tables and JSON as people save them give the clean rows, or a message with the cause and the place."""

import csv
import datetime
import io
import json
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.intake import IntakeError, find_data, open_bundle
from tests.support.files import write, zipped

ROWS = [["q1", 'Café, "large"; 5 mm'], ["q2", "None"], ["q3", "007"]]
RECORDS = [{"id": id_, "answer": answer} for id_, answer in ROWS]


def delimited(rows, mark=",", **options):
    out = io.StringIO()
    csv.writer(out, delimiter=mark, **options).writerows(rows)
    return out.getvalue()


def workbook(*sheets, edit=None):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    if edit:
        edit(book.worksheets[-1])
    book.save(out)
    return out.getvalue()


def repacked(data, old, new):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return zipped({name: archive.read(name).replace(old, new) for name in archive.namelist()})


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(name, data):
        path = write(tmp_path_factory.getbasetemp() / name, data.encode() if isinstance(data, str) else data)
        with open_bundle(path) as files:
            return [list(row.values()) for _, row in find_data(files).rows(["id", "prediction|answer"])]

    return read


TABLE = [["id", "answer"], *ROWS]
CSV = delimited(TABLE)
GOOD = {
    "plain.csv": CSV,
    **{
        f"{code}.csv": CSV.encode(code)
        for code in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
    },
    "semicolons.csv": "sep=;\r\n" + delimited(TABLE, ";"),
    "tabs.txt": delimited(TABLE, "\t").encode("utf-16"),
    "old mac.csv": delimited(TABLE, lineterminator="\r"),
    "quoted.csv": delimited(TABLE, ";", quoting=csv.QUOTE_ALL),
    "titled.csv": '"Run 3" of ours\n,\n\n'
    + delimited([[" ID ", "Answer"], [], ROWS[0], ["", ""], *ROWS[1:]]),
    "pandas.csv": delimited(
        [["", "id", "prediction", "answer"], *([n, *row, "x"] for n, row in enumerate(ROWS))]
    ),
    "joined.csv": delimited([*TABLE[:2], TABLE[0], *TABLE[2:]]),
    "list.json": json.dumps(RECORDS, indent=1).encode("utf-16"),
    "wrapped.json": json.dumps({"model": "ours", "results": RECORDS}),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(json.dumps(each).replace('"id"', '"ID"') for each in RECORDS),
    "fenced.json": f"```json\n{json.dumps(RECORDS)}\n```\n",
    "chat.txt": f'Here is "run 3":\r\n\r\n~~~\r\n{json.dumps(RECORDS)}\r\n~~~\r\nAnything else?',
    "fenced on one line.json": f"```{json.dumps(RECORDS)}```",
    "fenced.csv": f"```csv\n{CSV}```",
    "comments.jsonl": "# Run 3\n/* of\nours */" + "\n// Next\n".join(map(json.dumps, RECORDS)),
    "columns.json": json.dumps({key: {n: each[key] for n, each in enumerate(RECORDS)} for key in TABLE[0]}),
    "column lists.json": json.dumps({key: [each[key] for each in RECORDS] for key in TABLE[0]}),
    "index.json": json.dumps(dict(enumerate(RECORDS))),
    "split.json": json.dumps({"columns": TABLE[0], "index": [0, 1, 2], "data": ROWS}),
    "lines.csv": "\n".join(map(json.dumps, RECORDS)),
    "table.json": CSV,
    "book.xlsx": workbook(
        [["Notes"]],
        [["Run 3"], [], ["ID", "Answer", "When"], *([*r, datetime.date(2026, 1, 2)] for r in ROWS)],
    ),
    "understated.xlsx": repacked(workbook(TABLE), b'ref="A1:B4"', b'ref="A1:A1"'),
    "run.zip": zipped(
        {"run/a.csv": CSV.encode(), "run/README.md": b"x", "run/log.txt": b"x", "__MACOSX/a.csv": b"x"}
    ),
    "book.zip": zipped({"a.xlsx": workbook(TABLE), "~$a.xlsx": b"a lock"}),
}


@pytest.mark.parametrize("name", GOOD)
def test_file_as_people_save_it_gives_the_clean_rows(read, name):
    assert read(name, GOOD[name]) == ROWS


def test_fence_inside_a_cell_is_data(read):
    rows = [["q1", 'See:\n```json\n{"answer": "B"}\n```']]
    assert read("a.csv", delimited([TABLE[0], *rows])) == rows


def test_numbers_are_what_their_author_saw(read):
    percent = workbook(
        [["id", "answer"], [1, 0.1 + 0.2], [2.0, True], [3, 0.07]],
        edit=lambda s: setattr(s["B4"], "number_format", "0%"),
    )
    assert read("a.xlsx", percent) == [["1", "0.3"], ["2", "True"], ["3", "7%"]]
    records = (
        '[{"id": 1.0, "answer": NaN}, {"id": 2, "answer": ["a", 1]}, {"id": 3, "answer": "\\ud800\\u0000"}]'
    )
    assert read("a.json", records) == [["1", ""], ["2", '["a", 1]'], ["3", "\ufffd\ufffd"]]


BAD = [
    ("a.csv", "id,answer\nq1,B\nq2,red, round\n", "line 3 has more cells than the header"),
    ("a.csv", 'id,answer\n\nq1,"B\nq2,C\n', "line 3 has a stray quote"),
    ("a.csv", "id,answer,Answer\n", "two columns named answer"),
    ("a.csv", "q1,B\n", "needs a header row with the columns id, prediction"),
    ("a.csv", "\ufeff \n", "is empty"),
    (
        "a.json",
        '[{"id": 1},\n{"id": 2, "x": {"id": 3},\n"id": 4}]',
        "line 3 gives the key 'id' a second value",
    ),
    ("a.json", '[{"id": 1, "ID": 2, "answer": 1}]', "item 1 gives one key two values"),
    ("a.json", "[\n{'id': 1}]", "line 2 is not valid JSON"),
    ("a.json", '[{"id": 1, "answer": "B', "cut off"),
    ("a.json", 'Sure:\n```json\n[{"id": 1,\n// Unsure\n"answer": 1}]\n```', "line 4 is not valid JSON"),
    ("a.json", '[{"id": 1, // Unsure\n"answer": 1}]', "JSON allows no comments"),
    ("a.json", '```\n[{"id": 1}]\n```\n```\n[{"id": 2}]\n```', "Markdown code fences. Remove them"),
    ("a.json", 'Here it is:\n[{"id": 1, "answer": 1}]', "other text before its JSON"),
    ("a.jsonl", '{"id": 1, "answer": 1}\n\n7\n', "line 3 is not an object"),
    ("a.json", '[{"name": 1}]', "needs objects with the keys"),
    ("a.json", "[" * 65 + "]" * 65, "nested more than 64"),
    ("a.json", "[" * 100_000, "nested more than 64"),
    ("a.json", f"[{'9' * 5_000}]", "thousands of digits"),
    ("a.json", b" " * (32 * 10**6 + 1), "larger than 32 MB"),
    ("a.xlsx", workbook(TABLE, TABLE), "on the sheets Sheet1, Sheet2"),
    ("a.xlsx", workbook([*TABLE, ["q4", datetime.date(2026, 1, 2)]]), "row 5, prediction, holds a date"),
    ("a.xlsx", workbook([*TABLE, ["q4", "=B2"]]), "a formula with no saved result"),
    ("a.xlsx", workbook([*TABLE, ["q4", "#NAME?"]]), "the error #NAME?"),
    ("a.xlsx", workbook(TABLE)[:-99], "is damaged"),
    (
        "a.xlsx",
        repacked(workbook(TABLE), b"<worksheet", b'<!DOCTYPE d [<!ENTITY e "x">]><worksheet'),
        "is damaged",
    ),
    ("a.xlsx", zipped({"xl/big": bytes(129 * 10**6)}), "unpacks to more than 128 MB"),
    ("a.xls", b"\xd0\xcf\x11\xe0 and so on", "older format"),
    ("a.zip", zipped({"a.csv": b"x", "b.json": b"x"}), "holds a.csv, b.json"),
]


@pytest.mark.parametrize(("name", "data", "words"), BAD, ids=[words for _, _, words in BAD])
def test_what_is_ambiguous_or_too_large_is_refused_with_its_place(read, name, data, words):
    with pytest.raises(IntakeError) as caught:
        read(name, data)
    assert caught.value.message.startswith(name)
    assert words in caught.value.message


TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from('",;|\t\n\r ')).map(
    str.strip
)


@given(st.lists(TEXTS, max_size=5), st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-16"]))
def test_any_text_survives_any_separator(read, answers, mark, encoding):
    rows = [[f"q{number}", answer] for number, answer in enumerate(answers)]
    assert read("a.csv", delimited([TABLE[0], *rows], mark).encode(encoding)) == rows


@given(st.sampled_from(sorted(GOOD)), st.data())
def test_garbled_file_is_read_or_refused_but_never_crashes(read, name, data):
    garbled = bytearray(GOOD[name].encode() if isinstance(GOOD[name], str) else GOOD[name])
    for position in data.draw(st.lists(st.integers(0, len(garbled) - 1), min_size=1, max_size=3)):
        garbled[position] = data.draw(st.sampled_from(b'\0"[{,:\n\xff'))
    try:
        assert all(len(row) == 2 for row in read(name, bytes(garbled)))
    except IntakeError as error:
        assert error.message.endswith(".")  # noqa: PT017


def test_too_many_json_lines_are_refused(read, monkeypatch):
    monkeypatch.setattr("evaluation.intake.json_files.MAX_JSON_LINES", 2)
    with pytest.raises(IntakeError, match="more than 2 JSON lines"):
        read("long.jsonl", "\n".join(map(json.dumps, RECORDS)))
