"""Check the manual against the product: its links, its worked examples, and what it must mention."""

import importlib
import json
import os
import re
import shlex
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import typer.main
from markdown_it import MarkdownIt

from challenge.cli import app
from evaluation.contract import BadTruth
from evaluation.intake import open_bundle
from evaluation.pipeline import kinds
from evaluation.pipeline.starter_kit import write_kit
from tests.support.data import ROOT
from tests.support.files import write, write_folder, zipped
from tests.support.scoring import rubric_of, score

README = ROOT / "README.md"
PAGES = {path: path.read_text("utf-8") for path in (README, *sorted((ROOT / "docs").rglob("*.md")))}
TOKENS = {path: MarkdownIt("commonmark").enable("table").parse(text) for path, text in PAGES.items()}
MANUAL = "\n".join(PAGES.values())
VERIFIER_TUTORIAL = PAGES[ROOT / "docs/developers/index.md"]
VERIFIER_REFERENCE = PAGES[ROOT / "docs/developers/verifiers.md"]
SOURCE = "\n".join(
    path.read_text("utf-8")
    for package in ("evaluation", "challenge", "workers")
    for path in (ROOT / package).rglob("*.py")
)


def links(page):
    """Yield the file and the anchor that each of a page's relative links and pictures points to."""
    for token in (child for each in TOKENS[page] for child in each.children or ()):
        url = token.attrGet("href") or token.attrGet("src")
        if url and not urlsplit(url).scheme:
            path, _, anchor = unquote(url).partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """Yield the anchor that GitHub gives each of a page's headings."""
    seen = Counter()
    for opening, heading in zip(TOKENS[page], TOKENS[page][1:], strict=False):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children)
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def test_every_link_and_anchor_resolves():
    broken = [
        f"{page.relative_to(ROOT)} -> {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and (target not in PAGES or anchor not in anchors(target)))
    ]
    assert broken == []


def test_every_page_and_picture_is_reached_from_the_readme():
    reached, waiting = set(), {README}
    while waiting:
        page = waiting.pop()
        reached.add(page)
        if page in PAGES:
            waiting |= {target for target, _ in links(page)} - reached
    files = (path for path in (ROOT / "docs").rglob("[!.]*") if path.is_file())
    assert [path.name for path in files if path not in reached] == []


def test_the_navigation_lists_every_page_once():
    listed = re.findall(r"[\w/-]+\.md", (ROOT / "mkdocs.yml").read_text("utf-8"))
    assert sorted(ROOT / "docs" / name for name in listed) == sorted(PAGES.keys() - {README})


def commands(group, above=()):
    """Yield the full name and the object of every command in a group and in its subgroups."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*above, name))
        else:
            yield " ".join((*above, name)), command


def test_every_command_and_option_is_in_the_manual():
    found = dict(commands(typer.main.get_command(app)))
    assert {"score", "challenge import"} <= found.keys()
    missing = [name for name in found if not re.search(rf"medalist {name}\b", MANUAL)]
    missing += [
        f"{name} {option}"
        for name, command in found.items()
        for parameter in command.params
        if (option := parameter.opts[0]).startswith("--")
        and not any(re.search(rf"{each}(?![\w-])", MANUAL) for each in (option, *parameter.secondary_opts))
    ]
    assert missing == []


def test_the_manual_has_every_variable_of_the_source_and_no_other():
    variable = r"\bMEDALIST_[A-Z0-9_]*[A-Z0-9]\b"
    configured = re.findall(r'\b_?config(?:\.get\(|, )"([a-z_]+)"', SOURCE)
    read = {*re.findall(variable, SOURCE), *(f"MEDALIST_VERIFIER_{name.upper()}" for name in configured)}
    assert {"MEDALIST_DATA", "MEDALIST_VERIFIER_JUDGE_BATCH"} <= read
    named = set(re.findall(variable, MANUAL))
    others = [ROOT / "docker-compose.yml", ROOT / "Makefile", *(ROOT / "tests/support").glob("*.py")]
    others += [*(ROOT / "tests/system").glob("*.py"), *(ROOT / "benchmarks").rglob("*.py")]
    elsewhere = {name for path in others for name in re.findall(variable, path.read_text("utf-8"))}
    assert (sorted(read - named), sorted(named - read - elsewhere)) == ([], [])


def test_the_public_python_names_are_those_that_the_manual_lists():
    listed = defaultdict(set)
    for module, names in re.findall(r"(?m)^\| `(evaluation[\w.]*)` \|([^|]*)\|", VERIFIER_REFERENCE):
        listed[module].update(re.findall(r"`(\w+)`", names))
    assert {"evaluation.contract", "evaluation.intake"} <= listed.keys()
    for name, names in listed.items():
        module = importlib.import_module(name)
        assert names <= vars(module).keys()
        assert names == set(getattr(module, "__all__", names))
    for mention in re.findall(r"`(evaluation(?:\.\w+)+)", MANUAL):
        module, _, name = mention.rpartition(".")
        assert mention in listed or name in listed.get(module, ()), mention


def test_the_organizers_tutorial_scores_as_it_says(tmp_path):
    tutorial = PAGES[ROOT / "docs/organizers/index.md"]
    questions, answers = re.findall(r"(?ms)^```csv\n(.*?)^```", tutorial)
    ground_truth = write(tmp_path / "questions.csv", questions.encode())
    submission = write(tmp_path / "answers.csv", answers.encode())
    assert "# accuracy 0.7500" in tutorial
    assert score(submission, ground_truth, kind="vqa").metrics["accuracy"] == 3 / 4


@pytest.mark.slow
def test_the_example_verifier_works_as_its_tutorial_says(tmp_path, monkeypatch):
    for name, text in re.findall(r"(?ms)^`([\w./]+)`:\n\n```\w+\n(.*?)^```", VERIFIER_TUTORIAL):
        write(tmp_path / name, text.encode())
    install, *scorings = re.search(r"(?ms)^```sh\n(.*?)^```", VERIFIER_TUTORIAL)[1].splitlines()
    installed = tmp_path / "installed"  # For this test alone.

    def run(line, *more):
        program, *arguments = shlex.split(line, comments=True)
        command = [Path(sys.executable).with_name(program), *arguments, *more]
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    run(install, "--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", installed)
    monkeypatch.syspath_prepend(installed)
    monkeypatch.setenv("PYTHONPATH", str(installed), prepend=os.pathsep)
    # The page works these out by hand: 4/6 and (1/2 + 3/3 + 0/1) / 3, then 4/5 and (1/2 + 3/3) / 2.
    for line, expected in zip(scorings, (["0.6667", "0.5000"], ["0.8000", "0.7500"]), strict=True):
        assert re.findall(r"\d\.\d{4}", line) == expected
        assert re.search(r"Overall +(\S+) +(\S+)", run(line)).groups() == tuple(expected)

    truth, sent = tmp_path / "truth", (tmp_path / "run.csv").read_bytes()
    splits = "id,split\n" + "".join(f"img{n},{'public' if n < 4 else 'private'}\n" for n in range(1, 7))
    write(truth / "splits.csv", splits.encode())
    packed = write(tmp_path / "run.zip", zipped({"run.csv": sent}))
    private = score(packed, truth, kind="diagnosis", split="private")
    assert private.metrics == pytest.approx({"accuracy": 1 / 3, "balanced": 1 / 3})
    with open_bundle(truth) as files:
        _, sample = write_kit(rubric_of(truth, kind="diagnosis").brief(), files, tmp_path, target="a/b/c")
    assert score(sample, truth, kind="diagnosis").metrics["accuracy"] == pytest.approx(2 / 6)

    faulty = write_folder(
        tmp_path / "faulty", {"a.csv": sent.replace(b"img6,nevus", b"img7,mole\nimg1,nevus")}
    )
    problems = score(faulty, truth, kind="diagnosis").problems
    assert [problem.code for problem in problems] == ["label", "image", "missing", "unknown"]
    with pytest.raises(BadTruth, match="'mole'"):
        rubric_of(faulty, kind="diagnosis")


def test_the_example_of_a_pooled_metric_gives_balanced_accuracy(tmp_path, monkeypatch, toy_kinds):
    methods = {}
    exec(re.search(r"(?ms)^## Pooled metrics.*?^```python\n(.*?)^```", VERIFIER_REFERENCE)[1], methods)
    for name in ("metrics", "score", "pool"):
        monkeypatch.setattr(type(kinds.load("screening")), name, methods[name])
    true = {"a": "ill", "b": "ill", "c": "well", "d": "well", "e": "well"}
    labels, cases = json.dumps(true).encode(), json.dumps({id_: {} for id_ in true}).encode()
    truth = write_folder(tmp_path / "truth", {"cases.json": cases, "labels.json": labels})
    given = write(tmp_path / "labels.json", json.dumps(true | {"a": "well", "c": "ill"}).encode())
    assert score(given, truth, kind="screening").metrics == {"balanced": (1 / 2 + 2 / 3) / 2}


def test_the_example_of_scoring_arrays_prints_what_it_says(capsys):
    [example] = re.findall(r"(?ms)^```python\n(.*?)^```", PAGES[ROOT / "docs/kinds/segmentation.md"])
    exec(example, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"(?m)  # (.*)$", example)
