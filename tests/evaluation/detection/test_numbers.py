"""Numbers are read in the style of their table, and never guessed."""

import numpy as np
import pytest

from evaluation.detection.files.numbers import decimal_mark, parse_numbers


@pytest.mark.parametrize("thousands", ["", "other", "\N{NO-BREAK SPACE}"])
@pytest.mark.parametrize(("mark", "other"), [".,", ",."])
def test_every_style_gives_the_same_numbers(mark, other, thousands):
    random = np.random.default_rng(0)
    marks = str.maketrans({".": mark, ",": other if thousands == "other" else thousands})
    for decimals in range(5):
        numbers = (random.normal(size=50) * 10.0 ** random.integers(0, 7, 50)).round(decimals)
        texts = [f"{number:,.{decimals}f}".translate(marks) for number in numbers]
        assert parse_numbers(texts, decimal_mark([texts, [f"0{mark}5"]])).tolist() == numbers.tolist()


@pytest.mark.parametrize("others", [[], ["0.5", "0,5"], ["2.345"]])
def test_a_comma_that_could_mean_either_is_no_number(others):
    assert np.isnan(parse_numbers(["1,234"], decimal_mark([["1,234"], others]))).all()
