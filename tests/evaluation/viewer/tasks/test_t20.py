"""T20 on both sides of each limit, and its two studies against their pixels."""

import json
import re
from datetime import date

import numpy as np
import pytest

from evaluation.viewer.generator import generate
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.tasks import t20
from tests.evaluation.viewer import standard, support
from tests.evaluation.viewer.tasks.lung_support import block, diameters, hounsfield, line, moved_to, stack

CURRENT, PRIOR = stack(3, 3), stack(2, 2)
STUDY = Study([*CURRENT, *PRIOR])
FINDINGS = [
    {"type": "solid", "mean_mm": 7, "growth": "new", "category": "4A"},
    {"type": "ground-glass", "mean_mm": 10, "prior_mean_mm": 6, "growth": "growing", "category": 2},
    {"type": "part-solid", "mean_mm": 9, "solid_mm": 4, "prior_mean_mm": 9, "prior_solid_mm": 4}
    | {"growth": "stable", "category": "2"},
]
MASKS = {
    f"nodule{n + 1}": block(CURRENT, 1, 2, 10 + 30 * n, 40) for n in range(3)
}  # About x = 20, 50 and 80.
ENTRIES = [
    {"id": 1, "mean_diameter_mm": 7, "type": "solid", "growth": "new", "category": "4A"},
    {"id": 2, "mean_diameter_mm": 10, "type": "ground-glass", "growth": "growing", "category": "2"},
    {"id": 3, "mean_diameter_mm": 9, "type": "part-solid", "growth": "stable", "category": "2"},
]
LOST = 100 - 35 / 3


def ground_truth(first=None, masks=MASKS, **changes):
    nodules = [FINDINGS[0] | (first or {}), *FINDINGS[1:]]
    given = {"current": 3, "prior": 2, "prior_category": 2, "nodules": nodules} | changes
    return t20.ScreeningGroundTruth(**given).with_masks(**masks)


def axes(x, mean, degrees=90):
    return [line(x, 50, mean + 1), line(x, 50, mean - 1, degrees)]


def mark(first=None, elsewhere=None, entries=None, overall="4A", **changes):
    """`first` has the lines on the first nodule, and `changes` are to its entry."""
    lines = [*(axes(20, 7) if first is None else first), *axes(50, 10), *axes(80, 9)]
    answer = {"nodules": entries or [ENTRIES[0] | changes, *ENTRIES[1:]], "overall_category": overall}
    return support.mark(
        "T20", answer, study=STUDY, ground_truth=ground_truth(), drawn={CURRENT[0]: lines} | (elsewhere or {})
    )


def percent(*arguments, **changes):
    return pytest.approx(sum(part.weight * part.credit for part in mark(*arguments, **changes)[0].values()))


def test_right_answer_earns_all():
    assert percent() == 100
    assert not mark()[1].problems


def test_empty_submission_earns_nothing_and_shows_no_ground_truth():
    parts, output = support.mark("T20", study=STUDY, ground_truth=ground_truth())
    assert not any(part.credit for part in parts.values())
    assert all(view.secret for view in output.views)


def test_example_earns_at_most_one_type_and_one_growth():
    lucky = ground_truth({"growth": "stable"})
    assert support.percent("T20", t20.EXAMPLE, study=STUDY, ground_truth=lucky) == pytest.approx(35 / 3)


@pytest.mark.parametrize(
    ("reported", "drawn", "expected"),
    [
        (8.5, 8.5, 100),
        (5.5, 5.5, 100),
        (8.51, 8.5, LOST),
        (5.49, 5.5, LOST),
        (8.5, 8.6, LOST),
        (7.5, 7, 100),
        (7.51, 7, LOST),
    ],
)
def test_report_and_lines_must_agree_with_the_ground_truth_and_with_each_other(reported, drawn, expected):
    assert percent(axes(20, drawn), mean_diameter_mm=reported) == expected


@pytest.mark.parametrize(
    ("first", "elsewhere", "expected"),
    [
        (axes(29.9, 7), {}, 100),
        (axes(30.1, 7), {}, LOST),
        (axes(20, 7, 60.1), {}, 100),
        (axes(20, 7, 59.9), {}, LOST),
        ([line(20, 50, 7)], {}, LOST),
        ([line(20, 50, 0), line(20, 50, 14, 90)], {}, LOST),
        (axes(20, 7)[:1], {CURRENT[1]: axes(20, 7)[1:]}, LOST),
        ([], {CURRENT[1]: axes(20, 7)}, 100),
        ([], {CURRENT[2]: axes(20, 7)}, LOST),
        ([], {PRIOR[0]: axes(20, 7)}, LOST),
    ],
)
def test_two_lines_must_cross_on_the_nodule_on_one_current_slice(first, elsewhere, expected):
    assert percent(first, elsewhere) == expected


@pytest.mark.parametrize(("more", "expected"), [(6, 100), (7, 65 + 35 * 12 / 13), (18, 82.5)])
def test_more_than_twelve_lines_cost_credit(more, expected):
    assert percent(axes(20, 7) + [line(20, 50, 1 + n / 2, 45) for n in range(more)]) == expected


def test_lines_on_the_prior_are_free():
    assert percent(None, {PRIOR[0]: [line(20, 50, 1 + n) for n in range(20)]}) == 100


def test_lines_in_a_report_earn_the_same():
    drawn = {CURRENT[0]: [*axes(20, 7), *axes(50, 10), *axes(80, 9)][::-1]}
    answer, files = {"nodules": ENTRIES, "overall_category": "4A"}, standard.as_sr(drawn, in_millimetres=True)
    assert support.percent("T20", answer, files, study=STUDY, ground_truth=ground_truth()) == 100


@pytest.mark.parametrize(
    ("change", "lost"),
    [
        ({"type": "part-solid"}, 20 / 3),
        ({"growth": "growing"}, 5),
        ({"category": "4B"}, 20 / 3),
        ({"overall": 4}, 10),
    ],
)
def test_each_call_must_be_exact(change, lost):
    assert percent(**change) == 100 - lost


def test_usual_other_words_are_understood():
    words = [
        {"category": "Lung-RADS 4a"},
        {"type": "Non-solid", "growth": True, "category": 2},
        {"growth": False},
    ]
    assert percent(entries=[entry | other for entry, other in zip(ENTRIES, words, strict=True)]) == 100


def test_unknown_word_is_named():
    [problem] = mark(type="calcified")[1].problems
    assert (
        problem.message
        == "The answer's nodule 1 type is not an accepted value. Give one of solid, part-solid, ground-glass."
    )


def test_entries_go_by_id_or_else_by_place():
    assert percent(entries=ENTRIES[::-1]) == 100
    assert percent(entries=[entry | {"id": None} for entry in ENTRIES]) == 100


def test_two_entries_for_one_nodule_earn_nothing():
    assert percent(entries=[*ENTRIES, ENTRIES[0] | {"category": "3"}]) == 70


@pytest.mark.parametrize(
    ("given", "faults"),
    [
        ({}, []),
        ({"first": {"mean_mm": 8}}, ["nodule 1 is of category 4B by its sizes, not 4A"]),
        ({"first": {"prior_mean_mm": 3}}, ["nodule 1 is growing by its sizes, not new"]),
        ({"first": {"solid_mm": 3}}, ["nodule 1 needs solid_mm if it is part-solid, and only then"]),
        ({"first": {"prior_solid_mm": 3}}, ["nodule 1 has a solid part that is larger than the whole"]),
        ({"prior": "1.3"}, ["current and prior are one series, but must be two different series"]),
        (
            {"masks": MASKS | {"nodule2": block(stack(5, 9), 9, 9, 0, 0)}},
            ["the mask nodule2 is not on the current series"],
        ),
    ],
)
def test_ground_truth_that_contradicts_itself_is_named(given, faults):
    assert list(ground_truth(**given).find_problems(STUDY)) == faults


@pytest.mark.long
def test_only_a_seeds_own_solution_scores_well():
    seeds = [generate.make("T20", seed) for seed in range(12)]
    usual = {"mean_diameter_mm": 13, "type": "ground-glass", "growth": "stable", "category": "2"}
    crossed, constant = [], []
    for generated, other in zip(seeds, np.roll(seeds, 1), strict=True):
        given = {"study": generated.study, "ground_truth": generated.ground_truth}
        parts, output = support.mark("T20", generated.answer, drawn=generated.drawn, **given)
        assert all(part.credit == 1 for part in parts.values())
        assert not [*output.problems, *generated.ground_truth.find_problems(generated.study)]
        crossed.append(support.percent("T20", other.answer, drawn=moved_to(other, generated), **given))
        constant.append(support.percent("T20", {"nodules": [usual] * 3, "overall_category": "2"}, **given))
    assert max(np.mean(crossed), np.mean(constant)) < 50
    assert {json.loads(generated.answer)["overall_category"] for generated in seeds} == {"2", "3", "4A", "4B"}


def sizes(hu, row, column, spacing):
    """The mean diameters of the whole and of the solid part, each at half its contrast."""
    whole = np.mean(diameters(hu, row, column, -700, spacing, blur=0.7))
    if whole - (solid := np.mean(diameters(hu, row, column, -415, spacing))) < 3:
        return (solid, solid) if solid else (0, 0)
    return whole, np.mean(diameters(hu, row, column, -255, spacing))


@pytest.mark.long
@pytest.mark.parametrize("seed", [0, 2, 3])
def test_ground_truth_and_worklist_agree_with_the_pixels(seed):
    generated = support.generate_task("T20", seed)
    current, prior = (
        generated.study.series(generated.ground_truth.current),
        generated.study.series(generated.ground_truth.prior),
    )
    listed = re.findall(
        r"(\w+) lung, (\w+) half, within slices (\d+) to (\d+)", generated.inputs["worklist.txt"].decode()
    )
    for name, finding, (side, half, first, last) in zip(
        MASKS, generated.ground_truth.nodules, listed, strict=True
    ):
        header, centre = current[0].header, generated.ground_truth.mask(name).centre
        spacing, offset = float(header.PixelSpacing[0]), centre - np.array(header.ImagePositionPatient, float)
        column, row, index = *offset[:2] / spacing, round(-offset[2] / float(header.SliceThickness))
        assert int(first) <= index + 1 <= int(last)
        assert (side == "left", half == "posterior") == (column > header.Columns / 2, row > header.Rows / 2)
        now = hounsfield(current[index])
        before = min(map(hounsfield, prior[index : index + 6]), key=lambda hu: np.abs(hu - now).mean())
        for hu, mean, core in (
            (now, finding.mean_mm, finding.solid_mm),
            (before, finding.prior_mean_mm, finding.prior_solid_mm),
        ):
            expected = mean or 0, (mean if finding.type == "solid" else core) or 0
            assert sizes(hu, row, column, spacing) == pytest.approx(expected, abs=0.7)


@pytest.mark.long
def test_prior_is_another_valid_study_of_the_patient_a_year_before():
    generated = support.generate_task("T20")
    images = [
        generated.study.series(series)[0]
        for series in (generated.ground_truth.current, generated.ground_truth.prior)
    ]
    now, before = map(support.packed, images)
    assert (date.fromisoformat(now.StudyDate) - date.fromisoformat(before.StudyDate)).days == 364
    assert all(now[key] == before[key] for key in ("PatientID", "PatientName", "PatientBirthDate"))
    assert all(now[key] != before[key] for key in ("StudyInstanceUID", "FrameOfReferenceUID", "SeriesNumber"))
    assert [support.dicom_errors(image) for image in images] == [[], []]
