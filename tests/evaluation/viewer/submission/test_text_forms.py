"""Viewer files that are not Unicode, and answers that were copied from a chat."""

import pytest

from evaluation.intake import open_bundle
from evaluation.viewer.readers import read_shapes
from evaluation.viewer.readers.horos import plists
from evaluation.viewer.submission.answers import Answer, Pixels, read_answer
from tests.support.files import write

PLIST = "<plist><dict><key>Images</key><array/><key>Name</key><string>Läsion</string></dict></plist>"


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("<presentation><!-- Läsion --></presentation>", read_shapes),
        (PLIST, read_shapes),
        (PLIST, plists.read_plist),
    ],
    ids=["Weasis", "Horos ROIs", "property list"],
)
def test_xml_that_is_not_unicode_is_noted(tmp_path, text, read):
    with open_bundle(write(tmp_path / "a.xml", text.encode("cp1252"))) as files:
        read(files, "a.xml")
        assert "Läsion" in files.encoding_notes["a.xml"]


class Circle(Answer):
    radius: Pixels | None = None


def test_answer_may_stand_in_a_markdown_fence(tmp_path):
    text = 'Here it is:\n```json\n{"radius": 3}\n```\n'
    with open_bundle(write(tmp_path / "a.json", text.encode())) as files:
        assert read_answer(files, "a.json", Circle).radius == 3
