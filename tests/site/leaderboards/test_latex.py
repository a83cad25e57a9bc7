"""The leaderboard's LaTeX export, and what real TeX engines print of it."""

import json
import re
import subprocess
import sys
import unicodedata

import pytest
from django.test import Client

from challenge.models import Team
from challenge.web.leaderboards import latex_text
from tests.site.support.world import quiz
from tests.support.servers import program

ENGINES = ["pdflatex", "xelatex", "lualatex"]
PUNCTUATION = "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
# Each name, and how it must be printed with the default fonts.
NAMES = {
    "清华": "QingHua",
    "Ω": "Ω",
    "Иванов": "Ivanov",
    "β-VAE ≥ 2": "β-VAE ≥ 2",
    "Łódź Müller Straße": "Łódź Müller Straße",
    "Nguyễn": "Nguyen",
    "W" * 60: "W" * 60,  # Unless the table is scaled, this pushes the scores off the page.
    "Go 🚀": "Go :rocket:",
    PUNCTUATION: PUNCTUATION,
    "a--b---c ''d'' ,,e <<f>> !`": "a--b---c ''d'' ,,e <<f>> !`",
    r"\input{x} ^^5c \par": r"\input{x} ^^5c \par",
}


def export(world, names):
    """The teams rank in this order: of n, the first scores n, and the last 1."""
    phase = world.phase(quiz(q="a"), kind="quiz", primary_metric="length")
    for at, name in enumerate(names):
        person = world.participant(phase, f"user{at}")
        Team.objects.filter(pk=person.team.pk).update(name=name)
        person.submit(phase, json.dumps({"q": "x" * (len(names) - at)}), "answers.json")
    world.work()
    type(phase).objects.update(title="清华 & 100% #1")
    return Client().get(f"{phase.task.get_absolute_url()}board.tex").text


def printed(folder, engine, fragment, preamble=""):
    """Compile twice, since a caption is read back from the first run's files. Returns the page's lines."""
    fonts = r"\usepackage[T1]{fontenc}\usepackage{lmodern}" if engine == "pdflatex" else ""
    (folder / "board.tex").write_text(fragment, "utf-8")
    (folder / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}{fonts}{preamble}"
        r"\begin{document}\listoftables\input{board}\end{document}"
    )
    for _ in range(2):
        command = [program(engine), "-interaction=batchmode", "-halt-on-error", "-no-shell-escape", "paper"]
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=600)
        log = (folder / "paper.log").read_text(errors="replace")
        assert done.returncode == 0, log[-2_000:]
    assert re.findall(r"Missing character.*|Float too large.*", log) == []
    words = subprocess.check_output(
        [program("pdftotext"), "-layout", "paper.pdf", "-"], cwd=folder, text=True
    )
    return [plain(line) for line in words.splitlines()]


def plain(words):
    """TeX curls an apostrophe, and pdftotext guesses at spaces."""
    return "".join(unicodedata.normalize("NFKC", words).replace("\u2019", "'").split())


def test_names_in_other_scripts_are_not_written_raw(world):
    fragment = export(world, ["清华", "Ω"])
    assert r"1 & \nonlatin{清华}{QingHua} & " in fragment
    assert r"2 & \ensuremath{\Omega} & " in fragment


@pytest.mark.long
def test_every_engine_prints_every_name_beside_its_rank_and_score(world, tmp_path):
    names = NAMES | {f"Team {number}": f"Team {number}" for number in range(50)}  # More than a page holds.
    fragment = export(world, [*names])
    for engine in ENGINES:
        (folder := tmp_path / engine).mkdir()
        lines = printed(folder, engine, fragment, r"\usepackage{graphicx}")
        for at, name in enumerate(names.values()):
            assert plain(f"{at + 1} {name} 0.0000 {len(names) - at}.0000") in lines, engine
        assert plain("QingHua & 100% #1") in "".join(lines)
        assert plain("Table 1: Continued.") in lines


@pytest.mark.long
@pytest.mark.parametrize("engine", ENGINES[1:])
def test_the_font_that_the_header_suggests_prints_the_original(world, tmp_path, engine):
    fragment = export(world, ["清华", "Иванов"])
    font = re.search(r"\\newfontfamily\S+\{.*\}", fragment)[0]
    lines = printed(tmp_path, engine, fragment, r"\usepackage{fontspec}" + font)
    assert {plain("1 清华 0.0000 2.0000"), plain("2 Иванов 0.0000 1.0000")} <= {*lines}


@pytest.mark.long
@pytest.mark.parametrize("engine", ENGINES)
def test_no_character_stops_an_engine_or_is_missing_from_its_font(tmp_path, engine):
    points = [*range(0x3100), *range(0x3100, sys.maxunicode, 97)]
    paragraphs = (" ".join(map(chr, points[at : at + 50])) for at in range(0, len(points), 50))
    fragment = "\n\n".join(
        [*latex_text.NON_LATIN_DEFINITION, *map(latex_text.escape, paragraphs), "The end."]
    )
    assert plain("The end.") in printed(tmp_path, engine, fragment)
