"""Long names in charts fit, and can be told apart."""

from itertools import product

import pytest

from challenge.web.common.chart_labels import distinct_labels, text_width

START, END = "The Institute for Medical Image Computing", "Laboratory of Deep Learning (3D U-Net ensemble)"


@pytest.mark.parametrize("width", [150, 258])
@pytest.mark.parametrize("pattern", ["{} " + START + END, START + " {} " + END, START + END + " {}"])
def test_a_label_keeps_the_word_in_which_names_differ(pattern, width):
    labels = distinct_labels([pattern.format(word) for word in ("North", "South")], width)
    assert ("North" in labels[0], "South" in labels[1]) == (True, True)
    assert max(map(text_width, labels)) <= width


def test_teams_stay_apart_by_their_own_names_and_not_only_by_their_methods():
    north, south = distinct_labels([f"{START} North {END} (U-Net)", f"{START} South {END} (Swin)"], 258)
    assert ("North" in north, "South" in south) == (True, True)


def test_a_name_that_fits_is_not_changed():
    assert distinct_labels(["ann", "Team B (U-Net)"], 150) == ["ann", "Team B (U-Net)"]


def test_names_that_differ_in_several_places_or_nowhere_get_different_labels():
    names = [f"{START} {one} {START} {other} {END}" for one, other in product("AB", "XY")]
    names += [
        "清华大学医学影像计算实验室" * 3 + "一" + "队" * 20,
        "清华大学医学影像计算实验室" * 3 + "二" + "队" * 20,
    ]
    labels = distinct_labels([*names, "Baseline", "Baseline"], 150)
    assert len(set(labels)) == 8
    assert labels[-2:] == ["Baseline #7", "Baseline #8"]
    assert max(map(text_width, labels)) <= 150
    assert ("一" in labels[4], "二" in labels[5]) == (True, True)
    assert len(labels[4]) <= 150 / 12  # A Chinese character is as wide as the font is high.
