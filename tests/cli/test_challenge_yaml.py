"""Reading challenge.yaml as people write it, and writing it so that it reads back. No site is needed."""

import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import jsonschema_rs
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from challenge import presets
from challenge.domain import blueprints
from challenge.domain.definitions.challenge_files import reading, writing
from challenge.domain.definitions.challenge_files.document import InvalidChallengeFiles
from challenge.domain.definitions.challenge_files.sources import open_source
from evaluation.ranking import SCHEMES
from tests.support.files import write, write_folder, zipped

SAMPLE = """\
format: 1
slug: c
title: Zürich
tasks:
  - slug: t
    title: T
    kind: segmentation
    phases:
      - slug: p
        title: P
"""
BERLIN = "timezone: Europe/Berlin\n"


def phase_with(*lines):
    """The first of them is line 11."""
    return SAMPLE + "".join(f"        {line}\n" for line in lines)


def read(folder, text, **options):
    path = write(folder / "challenge.yaml", text if isinstance(text, bytes) else text.encode())
    with open_source(path, **options) as source:
        return reading.read(source)[0]


def problems(folder, text, **options):
    with pytest.raises(InvalidChallengeFiles) as caught:
        read(folder, text, **options)
    return [problem.removeprefix("challenge.yaml ") for problem in caught.value.problems]


def written(blueprint):
    return {
        path: content().read() for path, content in writing.write(blueprint, writing.FolderLayout()).items()
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_windows_files_read_the_same_and_problems_keep_their_lines(tmp_path, encoding):
    def saved(text):
        return text.replace("\n", "\r\n").encode(encoding)

    write(tmp_path / "texts/rules.md", saved("Één\n\nTwo\n"))
    found = read(tmp_path, saved(SAMPLE + "description: |\n  a\n  b\nrules:\n  file: texts\\rules.md\n"))
    assert (found.title, found.description, found.rules) == ("Zürich", "a\nb", "Één\n\nTwo")
    assert problems(tmp_path, saved(phase_with("private: maybe"))) == [
        "line 11: private: give true or false."
    ]


@pytest.mark.parametrize("text", ["no", "on", "1.10", "010", "12:30", "2030-01-01", "1e3", "true"])
def test_text_stays_as_typed(tmp_path, text):
    found = read(tmp_path, phase_with("settings:", "  exclude:", f"  - {text}") + f"summary: {text}\n")
    assert (found.summary, found.tasks[0].phases[0].settings) == (text, {"exclude": [text]})


def test_numbers_booleans_and_merged_aliases(tmp_path):
    lines = ["private: Yes", "daily_quota:", "total_quota: 010", "settings: {tolerance_mm: {liver: 1e-1}}"]
    text = phase_with(*lines).replace("- slug: p", "- &p\n        slug: p") + "      - {<<: *p, slug: q}\n"
    assert [
        (phase.slug, phase.private, phase.daily_quota, phase.total_quota, phase.settings)
        for phase in read(tmp_path, text).tasks[0].phases
    ] == [(slug, True, None, 10, {"tolerance_mm": {"liver": 0.1}}) for slug in "pq"]


@pytest.mark.parametrize(
    ("time", "zone"),
    [
        ("2030-07-01T10:00:00Z", ""),
        ("2030-07-01 10:00 UTC", BERLIN),
        ("'2030-07-01 15:30:00.000+05:30'", ""),
        ("2030-6-30 22:00 -12", ""),
        ("2030-07-01 12:00", BERLIN),
    ],
)
def test_times_with_a_zone(tmp_path, time, zone):
    found = read(tmp_path, phase_with(f"closes_at: {time}") + zone)
    assert found.tasks[0].phases[0].closes_at == datetime(2030, 7, 1, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (phase_with("closes_at: 2030-07-01 12:00"), 11, "has no time zone. Add Z"),
        (phase_with("closes_at: 2030-07-01") + BERLIN, 11, "that day's start or its end"),
        (phase_with("closes_at: 2030-03-31 02:30") + BERLIN, 11, "the clocks skip it"),
        (
            phase_with("closes_at: 2030-10-27 02:30") + BERLIN,
            11,
            "02:30:00+02:00 or 2030-10-27 02:30:00+01:00",
        ),
        (phase_with("closes_at: 01/07/2030 12:00Z"), 11, "Write it as 2030-06-30"),
        (phase_with("closes_at: 2030-02-30 12:00Z"), 11, "not a valid date and time"),
        (phase_with("closes_at: 0001-01-01 00:00+05"), 11, "from 2000 to 2200"),
        (phase_with("closes_at: 2030-07-01 12:00") + "timezone: Berlin", 12, "no time zone named 'Berlin'"),
        (phase_with("title: Again"), 11, "already given on line 10"),
        (phase_with("close_at: x"), 11, "Did you mean closes_at?"),
        (phase_with("settings:", "  tolerance: 2"), 12, "Did you mean tolerance_mm?"),
        (phase_with("settings:", "  tolerance_mm: -2"), 12, "greater than or equal to 0"),
        (phase_with("daily_quota: true"), 11, "give a whole number"),
        (phase_with("truth: labels"), 11, "remove the phase's `truth` line"),
        (phase_with("truth: a/../../labels"), 11, "not inside the challenge's folder"),
        (phase_with("attachments:", "- title: A"), 12, "either a file or a url"),
        (SAMPLE + "      - {title: Q,\n         slug: p}", 12, "'p' is used twice"),
        (SAMPLE + "      - slug: q", 11, "title is missing"),
        (SAMPLE + "pages:\n\t- slug: a", 12, "Use spaces"),
        (SAMPLE + "summary: One: two", 11, "in quotes"),
        (SAMPLE + "summary: !!python/name:os.system x", 11, "tags such as"),
        (SAMPLE + 'summary: "\\0"', 11, "names no character"),
        (SAMPLE + 'summary: "\\UFFFFFFFF"', 11, "names no character"),
        (SAMPLE + "summary: \x1b[2J", 11, "U+001B"),
        (SAMPLE + "published: true", 11, "publish the challenge on its overview"),
        (SAMPLE + "---\nslug: d", 11, "second document"),
        (SAMPLE + "summary: " + "[" * 5_000, 11, "nested too deeply"),
        (SAMPLE + "summary: &a [*a]", 11, "aliases"),
        (SAMPLE + "summary: &a {<<: *a}", 11, "aliases"),
        (SAMPLE + f"summary: [&a [{'x,' * 99}], &b [{'*a,' * 99}], [{'*b,' * 99}]]", 11, "aliases"),
        (SAMPLE.replace("segmentation", "dice"), 7, "'dice' is not installed"),
        (SAMPLE.replace("format: 1\n", ""), 1, "must say `format: 1`"),
        (
            SAMPLE.replace("format: 1", "format: 2\nprizes: []"),
            1,
            "in format 2, but this Medalist reads format 1",
        ),
        ("- a list", 1, "does not describe a challenge"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_a_problem_gives_its_line_and_fix(tmp_path, text, line, words):
    [problem] = problems(tmp_path, text)
    assert problem.startswith(f"line {line}: ")
    assert words in problem


def test_an_offset_that_lacks_a_digit_is_refused(tmp_path):
    assert "two ways" in problems(tmp_path, phase_with("closes_at: 2030-06-30 23:59 -120"))[0]


def test_all_problems_are_reported_at_once(tmp_path):
    text = phase_with("closes_at: 2030-07-01", "feedback: all", "settings: {missing: 0}") + "rule: x\n"
    assert [problem[:7] for problem in problems(tmp_path, text)] == [
        "line 11",
        "line 12",
        "line 13",
        "line 14",
    ]


def test_no_path_leads_out(tmp_path):
    secret, folder = write(tmp_path / "secret.md", b"SECRET"), tmp_path / "c"
    write(folder / "beside.md", b"SECRET")
    (folder / "link.md").symlink_to(secret)
    for path in ("../secret.md", secret, "link.md"):
        assert "folder" in problems(folder, f"{SAMPLE}rules: {{file: {path}}}")[0]
    lone = problems(folder, SAMPLE + "rules: {file: beside.md}", sent_as="challenge.yaml")
    assert lone == ["line 11: rules: beside.md is not in what was sent. Send a zip of the whole folder."]
    packed = zipped({"c/challenge.yaml": SAMPLE + "rules: {file: ../secret.md}", "secret.md": "SECRET"})
    assert "not inside" in problems(folder, packed, sent_as="c.zip")[0]


@pytest.mark.parametrize("template", presets.available())
def test_template_fits_its_schema_and_a_wrong_value_does_not(template):
    files = written(presets.available()[template].build("c", "C"))
    validator = jsonschema_rs.validator_for(json.loads(files["challenge.schema.json"]))
    data = json.loads(json.dumps(yaml.safe_load(files["challenge.yaml"]), default=str))
    assert list(validator.iter_errors(data)) == []
    assert not validator.is_valid(data | {"team_size": 0})
    for task in data["tasks"]:
        task["phases"][0]["settings"]["missing"] = "ignore"
        assert not validator.is_valid(data)


AWKWARD = st.sampled_from(
    ["no", "null", "~", "1.10", "010", "12:30", "<<", "a: b", "a #b", " a", "- a", "é "]
)
WORDS = AWKWARD | st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1, max_size=12)
SLUGS = st.sampled_from(["a", "A", "no", "010", "1e3", "null", "-", "_"])
TIMES = st.none() | st.integers(10**9, 4 * 10**9).map(lambda seconds: datetime.fromtimestamp(seconds, UTC))


def several(model, key="slug", **fields):
    return st.lists(st.builds(model, title=WORDS, **fields), max_size=2, unique_by=lambda p: getattr(p, key))


SETTINGS = st.fixed_dictionaries(
    {
        "exclude": st.lists(WORDS, max_size=2, unique=True).map(sorted),
        "labels": st.sampled_from([None, {"2": "no", "10": "1.10"}]),
        "tolerance_mm": st.floats(0, 100) | st.dictionaries(WORDS, st.floats(0, 100), max_size=2),
        "missing": st.just("zero"),
        "groups": st.just([]),
        "pictures": st.sampled_from([0, 3, "all"]),
    }
).map(lambda values: blueprints.settings_with_defaults("segmentation", values))
LINKS = several(blueprints.AttachmentBlueprint, "title", url=WORDS)
PHASES = several(
    blueprints.PhaseBlueprint,
    slug=SLUGS,
    closes_at=TIMES,
    private=st.booleans(),
    combined_metrics=st.lists(WORDS, max_size=2),
    metric_weights=st.dictionaries(WORDS, st.floats(0.001, 1_000), max_size=2),
    tie_breaks=st.lists(WORDS, max_size=2),
    part_columns=st.none() | st.lists(WORDS, max_size=1),
    scheme=st.sampled_from(SCHEMES),
    daily_quota=st.none() | st.integers(0, 99),
    settings=SETTINGS,
    algorithm=st.none()
    | st.builds(
        blueprints.AlgorithmBlueprint,
        examples=st.lists(WORDS, max_size=2),
        gpu=st.booleans(),
        output_socket=st.sampled_from([None, "no", "images/010"]),
    ),
    attachments=LINKS,
)


@pytest.mark.slow
@settings(max_examples=20)
@given(
    st.builds(
        blueprints.ChallengeBlueprint,
        slug=SLUGS,
        title=WORDS,
        summary=WORDS,
        rules=WORDS,
        # An export always has these keys. Left out, they would be written as empty ones.
        **dict.fromkeys(("banner", "contact_email", "citation", "agreement"), st.just("")),
        **dict.fromkeys(("pictures", "people", "sponsors", "prizes", "questions"), st.just([])),
        pages=several(blueprints.PageBlueprint, slug=SLUGS, text=WORDS),
        tasks=several(blueprints.TaskBlueprint, slug=SLUGS, kind=st.just("segmentation"), phases=PHASES),
    )
)
def test_what_is_written_reads_back(blueprint):
    files = written(blueprint)
    assert len({path.lower() for path in files}) == len(files)
    assert yaml.safe_load(files["challenge.yaml"])["title"] == blueprint.title
    with tempfile.TemporaryDirectory() as folder, open_source(write_folder(Path(folder), files)) as source:
        assert reading.read(source)[0] == blueprint
