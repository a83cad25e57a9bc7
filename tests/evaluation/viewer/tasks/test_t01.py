"""RECIST: its rule, its scoring on both sides of each limit, and its study's ground truth."""

import re

import numpy as np
import pytest
from scipy import ndimage

from evaluation.viewer.imaging.shapes import Shape
from evaluation.viewer.imaging.study import Study
from evaluation.viewer.rules.recist import Target, percent_change, response
from evaluation.viewer.tasks.t01 import TASK, RecistGroundTruth
from tests.evaluation.viewer import support
from tests.evaluation.viewer.tasks.small_series import block, hounsfield, piece, series

# At 2 mm a pixel, each lesion is a band over columns 10 to 39, on every slice.
SERIES = {"baseline": series(2, 5, spacing=2), "followup": series(3, 6, spacing=2, step=5)}
STUDY = Study([*SERIES["baseline"], *SERIES["followup"]])
ROWS = {"liver": 10, "lung": 30, "node": 50}
SIZES = {"baseline": {"liver": 50, "lung": 30, "node": 20}, "followup": {"liver": 30, "lung": 18, "node": 12}}
GROUND_TRUTH = RecistGroundTruth(
    baseline=2,
    followup="1.3",
    category="PR",
    **{target: {visit: {"slice": 3, "mm": SIZES[visit][target]} for visit in SIZES} for target in ROWS},
).with_masks(
    **{
        f"{target}_{visit}": block(images, np.s_[:, row - 2 : row + 2, 10:40])
        for target, row in ROWS.items()
        for visit, images in SERIES.items()
    }
)


def line(mm, row, start=10):
    return Shape("line", ((start, row), (start + mm / 2, row)))


def marked(lines=None, baseline=(), followup=(), **answer):
    """The right run, but for these. `lines` has (slice, shapes) by (visit, target)."""
    drawn = {}
    right = {(v, t): (3, [line(mm, ROWS[t])]) for v in SIZES for t, mm in SIZES[v].items()}
    for (visit, _), (number, shapes) in (right | (lines or {})).items():
        drawn.setdefault(SERIES[visit][number - 1], []).extend(shapes)
    given = {
        "baseline": {"liver_mm": 50, "lung_mm": 30, "node_mm": 20, "sum_mm": 100} | dict(baseline),
        "followup": {"liver_mm": 30, "lung_mm": 18, "node_mm": 12, "sum_mm": 60} | dict(followup),
        "percent_change": -40,
        "category": "PR",
    }
    return support.mark("T01", given | answer, study=STUDY, ground_truth=GROUND_TRUTH, drawn=drawn)


def lost(*arguments, **options):
    return {name for name, part in marked(*arguments, **options)[0].items() if part.credit < 1}


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        ([(100, 70)], "PR"),
        ([(100, 70.1)], "SD"),
        ([(100, 119.9)], "SD"),
        ([(100, 120)], "PD"),
        ([(20, 24.9)], "SD"),
        ([(20, 25)], "PD"),
        ([(20.1, 14.07), (13.2, 9.24)], "PR"),
        ([(20.1, 24.12), (13.2, 15.84)], "PD"),
        ([(30, 0), (20, 9.9, True)], "CR"),
        ([(30, 0), (20, 10, True)], "PR"),
        ([(30, 0.1), (20, 5, True)], "PR"),
    ],
)
def test_response_changes_at_each_boundary(targets, expected):
    assert response([Target(*each) for each in targets]) == expected


def test_change_is_from_baseline_and_undefined_without_one():
    assert (percent_change(80, 60), percent_change(0, 60)) == (-25, None)


def test_right_submission_earns_all_and_an_empty_one_or_the_example_nothing():
    parts, output = marked()
    assert ({part.credit for part in parts.values()}, output.problems) == ({1}, [])
    assert all(view.secret for view in output.views)
    for answer in (None, TASK.example.encode()):
        assert support.percent("T01", answer, study=STUDY, ground_truth=GROUND_TRUTH) == 0


@pytest.mark.parametrize(
    ("number", "shape", "reported", "passes"),
    [
        (3, line(32, 30), 32, True),
        (3, line(32.02, 30), 32, False),
        (3, line(28, 30), 28, True),
        (3, line(27.98, 30), 28, False),
        (2, line(30, 30), 30, True),
        (4, line(-30, 30, 25), 30, True),
        (1, line(30, 30), 30, False),
        (5, line(30, 30), 30, False),
        (3, line(30, 30), 30.5, True),
        (3, line(30, 30), 30.6, False),
        (3, line(30, 30, 5), 30, True),  # 10 of its 15 pixels are on the lesion.
        (3, line(30, 30, 4.7), 30, False),
        (3, line(30, 11), 30, False),  # On the liver's lesion.
        (3, line(30, 30), None, False),
    ],
)
def test_line_needs_its_lesion_slice_and_length_and_to_agree_with_the_answer(number, shape, reported, passes):
    parts, _ = marked({("baseline", "lung"): (number, [shape])}, {"lung_mm": reported})
    assert (parts["baseline lung"].credit, parts["baseline liver"].credit) == (passes, 1)


def test_twice_the_lines_halve_that_studys_lengths():
    parts, output = marked({("followup", "more"): (3, [line(mm, 10) for mm in (20, 25, 35)])})
    assert sum(part.weight * part.credit for part in parts.values()) == pytest.approx(100 - 17.5)
    assert [problem.code for problem in output.problems] == ["saved-shapes"]


def test_sums_and_change_follow_from_the_reported_values():
    assert lost(baseline={"sum_mm": 100.2}, followup={"sum_mm": 59.8}) == set()
    assert lost(baseline={"sum_mm": 100.3}, followup={"sum_mm": 59.7}) == {"baseline sum", "follow-up sum"}
    assert lost(percent_change=-40.5) == set()
    assert lost(percent_change=-40.6) == lost(percent_change=40) == {"percent change"}
    assert lost(followup={"sum_mm": 59.8}, percent_change=-40.7) == set()
    assert lost(followup={"sum_mm": 50}, percent_change=-50) == {"follow-up sum", "percent change"}


def test_arithmetic_on_lengths_that_earned_nothing_earns_nothing():
    lengths = {f"follow-up {target}" for target in ROWS}
    none = {("followup", target): (3, []) for target in ROWS}
    assert lost(none) == lengths | {"follow-up sum", "percent change"}
    assert lost(dict(list(none.items())[1:])) == lengths - {"follow-up liver"}


@pytest.mark.parametrize(
    ("given", "credit"), [("pr", 1), ("Partial response (PR)", 1), ("SD", 0), ("PR or SD", 0), ("not PR", 0)]
)
def test_category_is_exact_in_any_spelling(given, credit):
    assert marked(category=given)[0]["category"].credit == credit


def test_ground_truth_names_its_problems():
    assert not list(GROUND_TRUTH.find_problems(STUDY))
    fields = GROUND_TRUTH.model_dump() | {"category": "SD"}
    fields["lung"]["followup"]["slice"] = 7
    masks = {name: GROUND_TRUTH.mask(name) for name in GROUND_TRUTH.MASKS}
    masks["node_baseline"] = block(SERIES["baseline"], np.s_[0, 5:9, 5:9])
    assert list(RecistGroundTruth(**fields).with_masks(**masks).find_problems(STUDY)) == [
        "the mask node_baseline has nothing on slice 3",
        "lung at followup is slice 7, which series 1.3 lacks",
        "the lesions' sizes give the category PR, not SD",
    ]


def measured(dataset, x, y, target):
    """From the region within half of its contrast, on pixels a third as wide."""
    low, high = {"liver": (0, 84), "lung": (-390, 999), "node": (-10, 125)}[target]
    around = np.pad(hounsfield(dataset), 40)[int(y) : int(y) + 81, int(x) : int(x) + 81]
    hu = ndimage.zoom(ndimage.gaussian_filter(around, 0.6), 3, order=1, grid_mode=True, mode="nearest")
    inside = piece(ndimage.binary_opening((hu > low) & (hu < high), iterations=4), (121, 121))
    rim = np.argwhere(inside & ~ndimage.binary_erosion(inside)) * float(dataset.PixelSpacing[0]) / 3
    turns = np.radians(np.arange(180))
    widths = np.ptp(rim @ [np.cos(turns), np.sin(turns)], axis=0)
    return widths[widths.argmax() - 90] if target == "node" else widths.max()


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 9))])
def test_pixels_have_the_ground_truth_sizes_where_the_worklist_points(seed):
    generated = support.generate_task("T01", seed)
    ground_truth, listed = generated.ground_truth.model_dump(), generated.inputs["worklist.txt"].decode()
    places = re.findall(r"(\w+): .*slice (\d+), near x (\d+), y (\d+)", listed)
    assert [place[0] for place in places] == list(ROWS)
    for target, number, x, y in places:
        dataset = support.packed(generated.study.slice(ground_truth["baseline"], int(number)))
        assert measured(dataset, x, y, target) == pytest.approx(
            ground_truth[target]["baseline"]["mm"], abs=1.3
        )
        image = generated.study.slice(ground_truth["followup"], ground_truth[target]["followup"]["slice"])
        found = measured(support.packed(image), *np.mean(generated.drawn[image][0].points, axis=0), target)
        assert found == pytest.approx(ground_truth[target]["followup"]["mm"], abs=1.3)


@pytest.mark.long
def test_every_category_occurs_and_holds_however_far_the_lengths_may_be_off():
    seen = set()
    for seed in range(20):
        generated = support.generate_task("T01", seed)
        ground_truth = generated.ground_truth.model_dump()
        before, after = (sum(ground_truth[target][visit]["mm"] for target in ROWS) for visit in SIZES)
        for ratio in ((after + 7.5) / (before - 7.5), (after - 7.5) / (before + 7.5)):
            assert ground_truth["category"] == (
                "PR" if ratio <= 0.7 + 1e-9 else "PD" if ratio >= 1.2 - 1e-9 else "SD"
            )
        first, second = generated.study.stacks
        assert len(first) != len(second)
        assert first[0].header.StudyDate < second[0].header.StudyDate
        assert not list(generated.ground_truth.find_problems(generated.study))
        seen.add(ground_truth["category"])
    assert seen == {"PR", "SD", "PD"}
    assert support.dicom_errors(first[0]) == support.dicom_errors(second[0]) == []
