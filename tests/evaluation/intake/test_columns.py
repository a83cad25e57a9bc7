"""Reading a table by column gives the same cells as reading it by row."""

import random

import numpy as np
import pytest

from evaluation.intake import IntakeError, open_bundle, read_table
from evaluation.intake.columns import LargeTable
from evaluation.intake.plain_csv import split_plain_csv
from evaluation.intake.text_arrays import decode, distinct, encode, rearrangement

ORDINARY = [
    "a",
    "007",
    "0.25",
    "Zürich",
    "x y",
    " pad ",
    "\u00a0é\u00a0",
    '"quoted"',
    '" q "',
    "",
    '""',
    "x" * 300,
]
ODD = [
    '"a,b"',
    'a"b',
    '"a""b"',
    ' "a"',
    '"',
    "\r",
    "\n",
    "\t",
    "\x0b",
    ",",
    ";",
    "id",
    "```",
    "\ufeff",
    "\x7f",
]


def random_csv(seed):
    choose = random.Random(seed)
    separator, newline = choose.choice(",;\t|"), choose.choice(["\n", "\r\n"])
    cells = ORDINARY * 8 + (ODD if seed % 2 else [])
    rows = [
        [choose.choice(cells), f"k{number}", choose.choice(cells)] for number in range(choose.randrange(6))
    ]
    header = [choose.choice(["", "other", '"other"']), choose.choice(["id", '"id"', "ID "]), "Value"]
    rows.insert(len(rows), choose.choice([header, ["", "", ""], ["a", "", ""], *[["a", "z", "b"]] * 9]))
    text = newline.join(separator.join(row) for row in [header, *rows]) + newline * choose.randrange(3)
    return text.encode(choose.choice(["utf-8", "utf-8-sig"]))


def outcome(read, bundle):
    try:
        return read(bundle)
    except IntakeError as error:
        return error.code


def by_row(bundle):
    return [(place, *cells.values()) for place, cells in read_table(bundle, "a.csv", columns=["id", "value"])]


def by_column(bundle):
    table = LargeTable(bundle, ["id"]).read(["id", "value"])
    cells = [decode(table.cells[name]) for name in ("id", "value")]
    return list(zip(map(table.place, range(len(cells[0]))), *cells, strict=True))


def test_both_readers_agree_on_random_files(tmp_path):
    plain = 0
    for seed in range(200):
        (tmp_path / "a.csv").write_bytes(content := random_csv(seed))
        plain += split_plain_csv(content) is not None
        with open_bundle(tmp_path / "a.csv") as bundle:
            assert outcome(by_column, bundle) == outcome(by_row, bundle), content
    assert 100 < plain < 200


@pytest.mark.parametrize("seed", range(12))
def test_texts_are_sorted_grouped_and_matched_as_python_would(seed):
    choose = random.Random(seed)
    prefix, letters = choose.choice(["", "patient/0000"]), "ab" if seed % 3 == 0 else "ab_é肝"
    texts = [prefix + "".join(choose.choices(letters, k=choose.randrange(2 * seed + 2))) for _ in range(200)]
    names, codes = distinct(encode(texts))
    assert decode(names) == sorted(set(texts))
    assert decode(names[codes]) == texts
    shuffled = np.random.default_rng(seed).permutation(names).astype("S99")
    assert decode(shuffled[rearrangement(shuffled, names)]) == decode(names)
    shuffled[0] = b"other"
    assert rearrangement(shuffled, names) is None


@pytest.mark.parametrize(
    ("limit", "value", "content", "message"),
    [
        ("columns.MAX_CSV_BYTES", 10, "id,value\na,1\n", "larger than 10 bytes, the limit for a table"),
        ("columns._MAX_PADDED_BYTES", 15, "id,value\na,1\nb,12345678\n", "Shorten the cells of value"),
        ("tables.MAX_TEXT_BYTES", 10, '[{"id": "a", "value": 1}]', "the limit for JSON and xlsx"),
    ],
)
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, limit, value, content, message):
    monkeypatch.setattr(f"evaluation.intake.{limit}", value)
    (tmp_path / "a.csv").write_text(content)
    with open_bundle(tmp_path / "a.csv") as bundle, pytest.raises(IntakeError, match=message):
        by_column(bundle)
