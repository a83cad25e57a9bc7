"""Whole submissions: folders, typed answers, the means, the audit, and what the generator writes."""

import errno
import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.common.album import Album
from evaluation.contract import BadTruth
from evaluation.viewer.ground_truth.answer_keys import AnswerKey
from evaluation.viewer.tasks.catalog import CATALOG
from tests.evaluation.viewer.support import circles_by_highdicom, generate_task, percent
from tests.support import scoring
from tests.support.data import real_data
from tests.support.files import read_folder, write, write_folder, zipped
from tests.support.running_site import MEDALIST
from tests.support.viewer import SEED, generated, solved

ANSWER = "T03/output/hu.json"


@pytest.fixture(scope="module")
def opened():
    return {}


@pytest.fixture
def score(tmp_path, monkeypatch, opened):
    """The truth is always the same folder, so each of its studies is read and validated once."""
    really_open = AnswerKey.open

    def open_once(key):
        if key.folder not in opened:
            opened[key.folder] = really_open(key)
        return opened[key.folder]

    monkeypatch.setattr(AnswerKey, "open", open_once)

    def score(files, **settings):
        return scoring.score(
            write(tmp_path / "run.zip", zipped(files)), generated() / "truth", kind="viewer", **settings
        )

    return score


def by_task(result):
    return [case.metrics["score"] for case in result.cases]


def said(result):
    return " ".join(problem.message for problem in result.problems)


def test_the_solution_scores_one_with_clean_audits_and_an_empty_submission_zero(score, tmp_path):
    result = score(solved("T03", "T11", "T19"), require_logs=True)
    assert (set(result.metrics.values()), result.problems, result.flags) == ({1}, [], [])
    assert [case.details["audit"] for case in result.cases] == ["clean", "clean", None]
    (tmp_path / "empty" / "T03" / "output").mkdir(parents=True)
    empty = scoring.score(tmp_path / "empty", generated() / "truth", kind="viewer")
    assert (empty.metrics["score"], by_task(empty), empty.metrics["score_windows"]) == (0, [0, 0, 0], None)


def test_a_task_left_out_scores_zero_and_the_control_is_in_no_mean(score):
    assert score(solved("T11", "T19")).metrics == {
        **{"score": 1 / 2, "solved": 1 / 2, "attempted": 1 / 2, "t03": 0, "t19": 1},
        **{"score_windows": 1 / 2, "score_radiant": None, "score_microdicom": 1, "score_difficulty_2": 1 / 2},
    }


def test_answers_as_editors_save_them_in_folders_as_people_name_them(score):
    answer = json.loads(solved("T03")[ANSWER])
    liver = answer["liver"]
    x, y = liver["centre"]
    typed = {
        "Liver": {
            "Slice": str(liver["slice"]),
            "Center": {"X": x, "Y": y},
            "radius": liver["radius"],
            "Mean HU": f"{liver['mean_hu']:.1f} HU".replace(".", ","),
        }
    }
    text = json.dumps(
        typed | {"SPLEEN": answer["spleen"], "difference-HU": answer["difference_hu"]}, indent=1
    )
    runs = [
        {"my run/R09.01.01.01-T03/output/hu.json.txt": text.replace("\n", "\r\n").encode("utf-16")},
        {"t03/HU.JSON": text.encode("utf-8-sig"), "t03/schema.json": b"{}"},
        {"T03.zip": zipped({"output/hu.txt": text, "dicom/ABD-102_S2_001.dcm": "x"})},
        {"T03/hu.json.txt": text, "T03/hu.csv": "ImageNo,RoiNo"},
        {"T03-T11-run/output/T03/hu.json": text},
    ]
    assert [by_task(score(run))[0] for run in runs] == [1] * 5


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({ANSWER: b"{\\rtf1\\ansi {}}"}, "is rich text (RTF)"),
        ({ANSWER: "{\n“liver”: 1}".encode()}, "line 2 has curly quotes"),
        ({ANSWER: b"[1]"}, "must be a JSON object with the keys liver"),
        ({"T03/output/old/hu.json": b"{}"}, "The task has several answer files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_costs_its_own_task_alone(score, change, words):
    result = score(solved("T03", "T11") | change)
    assert (result.valid, by_task(result), words in said(result)) == (True, [0, 1, 0], True)
    assert not any("not given" in part["measured"] for part in result.cases[0].details["parts"])


@pytest.mark.parametrize("value", ["not found", "1,234", "12 mm", [3], True])
def test_an_unreadable_value_costs_only_its_part_and_is_quoted(score, value):
    answer = json.loads(solved("T03")[ANSWER]) | {"difference_hu": value}
    result = score(solved("T03") | {ANSWER: json.dumps(answer)})
    quoted = f"difference_hu “{value if isinstance(value, str) else json.dumps(value)}”"
    assert by_task(result)[0] == 0.7
    assert result.cases[0].details["parts"][-1]["measured"] == f"given, but unreadable: {quoted}"
    assert [problem.code for problem in result.problems] == ["answer", "left-out"]
    assert f"In {ANSWER}, {quoted} is not" in said(result)


def test_a_radius_in_millimetres_gives_the_circle_of_one_square_centimetre(score):
    answer = json.loads(solved("T03")[ANSWER])
    answer["liver"]["radius"] = "5.64 mm"  # The area is π × 0.564² = 0.999 cm².
    result = score(solved("T03") | {ANSWER: json.dumps(answer)})
    assert (by_task(result)[0], result.cases[0].details["parts"][0]["measured"][:5]) == (1, "1 cm²")
    assert [problem.code for problem in result.problems] == ["left-out"]


def test_an_unreadable_series_number_costs_only_its_row(score):
    header, first, *rest = solved("T11")["T11/output/params.csv"].splitlines()
    result = score({"params.csv": b"\n".join([header, b"first," + first.partition(b",")[2], *rest])})
    measured = [part["measured"] for part in result.cases[1].details["parts"]]
    assert (by_task(result)[1], measured.count("given, but unreadable: series_number “first”")) == (0.8, 5)


def test_a_misspelt_key_and_a_damaged_export_are_named(score):
    run = solved("T03") | {ANSWER: solved("T03")[ANSWER].replace(b"difference_hu", b"diff")}
    result = score({name: data[:999] if name.endswith(".jpg") else data for name, data in run.items()})
    assert by_task(result)[0] == 0.7
    assert [problem.code for problem in result.problems] == ["lacking", "left-out", "cut-off", "no-picture"]


def test_a_full_disk_gives_no_result_without_its_pictures(score, monkeypatch):
    def add(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Album, "add", add)
    with pytest.raises(OSError, match="No space"):
        score(solved("T03"))


def test_a_table_that_loses_credit_by_its_form_is_warned_of(score):
    table = solved("T11")["T11/output/params.csv"].replace(b"kernel", b"filter")
    header, first, *rest = table.splitlines()
    cells = first.split(b",")
    rows = [header, b",".join([*cells[:-1], b"early"]), *rest[1:]]
    result = score({"T11/output/params.csv": b"\n".join(rows)})
    assert by_task(result)[1] == (25 - 4 - 1 - 5) * 4 / 100
    assert [problem.code for problem in result.problems] == ["lacking", "left-out", "cell", "rows"]


def test_the_same_circles_as_gsps_and_as_sr_count_once_and_tell_no_value(score):
    answer = json.loads(solved("T03")[ANSWER])
    image = generate_task("T03", SEED).study.slice(2, answer["liver"]["slice"])
    circles = [(answer[organ].pop("centre"), answer[organ].pop("radius")) for organ in ("liver", "spleen")]
    saved = {f"T03/output/{name}": data for name, data in circles_by_highdicom(image, circles).items()}
    named_alike = {"T03/rois/ABD-102_S2_001.dcm": saved["T03/output/state"]}
    for files in (saved, named_alike, *({name: data} for name, data in saved.items())):
        assert by_task(score(files | {ANSWER: json.dumps(answer)}))[0] == 1
    blind = {organ: answer[organ] | {"mean_hu": 0, "slice": 41} for organ in ("liver", "spleen")}
    result = score(saved | {ANSWER: json.dumps(blind)})
    assert [part["measured"] for part in result.cases[0].details["parts"][2:4]] == ["0 HU", "0 HU"]
    assert "There is no slice 41" in said(result)


def test_a_violation_raises_a_flag_and_zeroes_the_task_only_where_logs_are_required(score):
    run = solved("T03", "T11", "T19")
    log = next(name for name in run if name.startswith("T03/output/audit"))
    spoilt = run | {log: run[log].replace(b"RadiAntViewer.exe", b"python.exe")}
    lenient, strict = score(spoilt), score(spoilt, require_logs=True)
    assert (by_task(lenient), by_task(strict)) == ([1, 1, 1], [0, 1, 1])
    assert [(flag.code, flag.case, flag.hold) for flag in lenient.flags] == [("audit", "T03", False)]
    del run[log]
    assert (by_task(score(run)), by_task(score(run, require_logs=True))) == ([1, 1, 1], [0, 1, 1])


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.sampled_from(["T5", "1", "", "none", 1, 20]),
    lambda inner: st.lists(inner, max_size=4),
    max_leaves=8,
)


def garbled(example):
    if isinstance(example, dict):
        return st.fixed_dictionaries({key: garbled(value) for key, value in example.items()})
    return st.one_of(st.just(example), st.just(example), st.floats(-1e6, 1e6), VALUES)


@pytest.mark.parametrize(
    "task",
    [t for t, each in CATALOG.items() if ".json" in str(each.load().answer_file) and not each.control_of],
)
@pytest.mark.parametrize("examples", [3, pytest.param(30, marks=pytest.mark.long)])
def test_any_values_give_a_score(task, examples):
    @settings(max_examples=examples)
    @given(data=st.data())
    def contains(data):
        assert 0 <= percent(task, data.draw(garbled(json.loads(generate_task(task).answer)))) <= 100

    contains()


def test_packs_hold_no_ground_truth_and_no_seed_and_a_task_does_not_depend_on_the_others(tmp_path):
    packs = read_folder(generated() / "packs")
    assert {name.split("/")[1] for name in packs} == {"dicom", "instruction.md", "schema.json", "task.json"}
    assert not any(str(SEED).encode() in data for data in packs.values())
    command = [*MEDALIST, "viewer", "generate", "--seed", str(SEED), "--task", "t11", "--out", tmp_path]
    subprocess.run(command, check=True)
    assert read_folder(tmp_path).items() < read_folder(generated()).items()
    assert subprocess.run(command, capture_output=True).returncode == 2
    for task in CATALOG:  # What a pack says is the same for every seed, since it is made without one.
        assert percent(task, CATALOG[task].load().example.encode()) <= 20


def test_ground_truth_names_what_it_lacks_and_warns_of_a_short_seed(tmp_path):
    files = {
        name: data for name, data in read_folder(generated() / "truth").items() if name[:3] in ("T11", "see")
    }

    def warnings(folder, change):
        truth = write_folder(tmp_path / folder, files | change)
        return [each.code for each in scoring.rubric_of(truth, kind="viewer").warnings]

    assert (warnings("a", {}), warnings("b", {"seed.txt": b"42"})) == ([], ["short-seed"])
    ground_truth = (generated() / "truth/T03/gold.json").read_bytes()
    for change, words in [
        ({"T11/gold.json": ground_truth}, "T11/gold.json does not fit T11"),
        ({"T03/gold.json": ground_truth}, "T03/dicom/ is missing"),
        ({"T03/gold.json": ground_truth, "T03/dicom/a.dcm": b"x"}, "T03/liver.nii.gz is missing"),
    ]:
        with pytest.raises(BadTruth, match=words):
            warnings(words[-9:].replace("/", ""), change)


def test_annotations_prints_a_saved_files_shapes():
    path = real_data("viewer/constructed/highdicom_gsps.dcm")
    shapes = json.loads(subprocess.check_output([*MEDALIST, "viewer", "annotations", path, "--json"]))[
        "shapes"
    ]
    assert {"kind", "points", "text", "sop_instance_uid", "frame", "index"} <= shapes[0].keys()
    assert ("line", [[10.5, 10.5], [40.5, 50.5]]) in [(each["kind"], each["points"]) for each in shapes]
