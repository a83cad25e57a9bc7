"""Lung-RADS v2022 on both sides of each boundary of its table."""

import pytest

from evaluation.viewer.rules import lungrads
from evaluation.viewer.rules.lungrads import Nodule


def solid(mean):
    return Nodule("solid", mean)


def part(mean, core):
    return Nodule("part-solid", mean, core)


def glass(mean):
    return Nodule("non-solid", mean)


def pleural(mean):
    return Nodule("juxtapleural", mean)


AIRWAY, SUBSEGMENTAL, BENIGN = Nodule("airway", 5), Nodule("subsegmental airway", 5), Nodule("benign", 20)


@pytest.mark.parametrize(
    ("long", "short", "mean"), [(7, 5, 6), (6, 5.9, 6), (6, 5.8, 5.9), (5.95, 5.85, 6), (5.94, 5.94, 5.9)]
)
def test_axes_and_their_mean_are_rounded_to_one_decimal(long, short, mean):
    assert lungrads.mean_diameter(long, short) == mean


@pytest.mark.parametrize(
    ("now", "before", "expected"),
    [
        (solid(8.3), solid(6.8), "stable"),
        (solid(8.4), solid(6.8), "growing"),
        (solid(4), solid(9), "stable"),
        (solid(4), None, "new"),
        (part(12, 5.5), part(12, 4), "stable"),
        (part(12, 5.6), part(12, 4), "growing"),
        (part(12, 1), glass(12), "growing"),
    ],
)
def test_growth_is_over_one_and_a_half_millimetres_or_a_new_solid_part(now, before, expected):
    assert lungrads.growth(now, before) == expected


@pytest.mark.parametrize(
    ("below", "at", "categories"),
    [
        (solid(5.9), solid(6), "2 3"),
        (solid(7.9), solid(8), "3 4A"),
        (solid(14.9), solid(15), "4A 4B"),
        (part(5.9, 3), part(6, 3), "2 3"),
        (part(20, 5.9), part(20, 6), "3 4A"),
        (part(20, 7.9), part(20, 8), "4A 4B"),
        (glass(29.9), glass(30), "2 3"),
        (pleural(9.9), pleural(10), "2 4A"),
        (SUBSEGMENTAL, AIRWAY, "2 4A"),
        (BENIGN, solid(20), "1 4B"),
    ],
)
def test_baseline(below, at, categories):
    assert [lungrads.at_baseline(each) for each in (below, at)] == categories.split()


@pytest.mark.parametrize(
    ("below", "at", "before", "categories"),
    [
        (solid(3.9), solid(4), None, "2 3"),
        (solid(5.9), solid(6), None, "3 4A"),
        (solid(7.9), solid(8), None, "4A 4B"),
        (part(5.9, 3), part(6, 3), None, "3 4A"),
        (part(9, 3.9), part(9, 4), None, "4A 4B"),
        (glass(29.9), glass(30), None, "2 3"),
        (pleural(9.9), pleural(10), None, "2 4B"),
        (SUBSEGMENTAL, AIRWAY, None, "2 4A"),
        (solid(4.5), solid(4.6), solid(3), "2 4A"),
        (solid(7.9), solid(8), solid(3), "4A 4B"),
        (pleural(7.9), pleural(8), pleural(3), "4A 4B"),
        (part(12, 3.9), part(12, 4), part(12, 2), "4A 4B"),
        (part(12, 3.9), part(12, 4), glass(12), "4A 4B"),
        (part(13.5, 4), part(13.6, 4), part(12, 4), "2 3"),
        (glass(29.9), glass(30), glass(20), "2 3"),
        (glass(29.9), glass(30), glass(29), "2 2"),
        (solid(5.9), solid(6), solid(5.5), "2 3"),
        (solid(7.9), solid(8), solid(7.5), "2 4A"),
        (AIRWAY, Nodule("airway", 7), AIRWAY, "4B 4B"),
        (SUBSEGMENTAL, Nodule("subsegmental airway", 7), SUBSEGMENTAL, "2 2"),
    ],
)
def test_follow_up_of_a_screening_of_category_two(below, at, before, categories):
    assert [lungrads.at_follow_up(each, before, "2") for each in (below, at)] == categories.split()


@pytest.mark.parametrize(
    ("nodule", "was", "months", "expected"),
    [
        (solid(7), "3", 5.9, "3"),
        (solid(7), "3", 6, "2"),
        (solid(10), "4A", 2.9, "4A"),
        (solid(10), "4A", 3, "3"),
        (solid(10), "3", 6, "2"),
        (solid(20), "4B", 12, "4B"),
        (solid(5), "4B", 12, "2"),
        (glass(35), "3", 12, "2"),
        (AIRWAY, "4A", 3, "4B"),
        (BENIGN, "4B", 12, "1"),
    ],
)
def test_stable_nodule_steps_down(nodule, was, months, expected):
    assert lungrads.at_follow_up(nodule, nodule, was, months) == expected


def test_slow_growth_is_suspicious_unless_the_nodule_is_non_solid():
    assert [lungrads.when_slowly_growing(each) for each in (solid(5), part(9, 3), glass(35))] == [
        "4B",
        "4B",
        "2",
    ]


def test_exam_takes_its_highest_category():
    assert [lungrads.overall(each) for each in ([], ["2", "4A", "3"], ["4B", "4A"])] == ["1", "4A", "4B"]
    assert [lungrads.overall([each], suspicious=True) for each in ("2", "3", "4B")] == ["2", "4X", "4X"]
    assert lungrads.overall(["3"], incomplete=True) == "0"
