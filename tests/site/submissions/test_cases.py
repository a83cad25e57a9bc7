"""A result's weak spots, and its cases searched, sorted and shaded."""

import json

import lxml.html
import pytest

from challenge.models import Phase
from evaluation import wording
from evaluation.pipeline import kinds
from tests.site.support.sheets import regions
from tests.site.support.world import quiz

# By case: the centre, the kidney's and the tumour's Dice, FPV, and FNV, whose per-case values are secret.
CASES = {
    "case1": ("north", 1.0, 1.0, 5, 2),
    "case2": ("north", 0.9, 0.3, 0, 4),
    "case3": ("south", 0.8, 0.8, 3, 1),
    "case10": ("south", 0.0, 0.4, 1, 3),
}


@pytest.fixture
def page(world, monkeypatch):
    """Return a function that opens a submission's page, which lists two cases at a time, with a query."""
    monkeypatch.setattr(kinds.load("sheet"), "cases_per_page", 2)
    phase = world.phase(quiz(**{id_: case[0] for id_, case in CASES.items()}), kind="sheet", feedback="full")
    answers = {
        id_: {"dice": regions(kidney, tumour), "fpv": fpv, "fnv": fnv}
        for id_, (_, kidney, tumour, fpv, fnv) in CASES.items()
    }
    ann = world.participant(phase)
    sent = ann.submit(phase, json.dumps(answers), "answers.json")
    world.work()
    return lambda query="": lxml.html.fromstring(ann.page(f"/submissions/{sent}/{query}"))


def listed(page):
    return [cell.text_content().split()[0] for cell in page.xpath("//*[@id='cases']//tbody//th")]


def weak_spots(page):
    panels = page.xpath("//*[@id='weak-spots']//section")
    return [" ".join(" ".join(panel.itertext()).split()) for panel in panels]


def test_the_worst_parts_subgroups_and_cases_come_from_what_the_reader_may_see(page):
    parts = "Parts by Dice tumour 0.6250 The best has 0.6750."
    assert weak_spots(page()) == [
        parts,
        "Subgroups by Dice centre south 0.5000 The best has 0.8000.",
        "Cases by Dice case10 0.2000 case2 0.6000 The best has 1.0000. All cases, worst first",
    ]
    Phase.objects.update(primary_metric="fnv")
    assert weak_spots(page())[-1].startswith("Cases by FNV case2 4.0000 case10 3.0000 The best has 1.")
    Phase.objects.update(feedback="cases")
    assert "case" not in " ".join(weak_spots(page()))
    Phase.objects.update(primary_metric="", feedback="summary")
    assert weak_spots(page()) == [parts]  # Subgroups of two cases are withheld.


def test_search_order_and_shades_cover_the_cases_of_all_pages(page):
    expected = {
        "?sort=metrics.dice": ["case10", "case2"],
        "?sort=metrics.dice&page=2": ["case3", "case1"],
        "?sort=-metrics.fpv": ["case1", "case3"],
        "?sort=parts.tumour": ["case2", "case10"],
        "?sort=-id": ["case10", "case3"],
        "?q=SOUTH&sort=-metrics.dice": ["case3", "case10"],
        "?q=south+10": ["case10"],
    }
    assert {query: listed(page(query)) for query in expected} == expected
    # Dice 0.8 lies a quarter of the way from the best case (1.0) to the worst (0.2), and 5 / 4 rounds to 1.
    [dice, *_] = page("?q=case3").xpath("//*[@id='cases']//tbody//td")
    assert (dice.text, dice.get("class")) == ("0.8000", "number primary shade-1")
    [first_click] = page().xpath("//*[@id='cases']//th/a[.='FPV']/@href")
    assert listed(page(first_click)) == ["case1", "case3"]
    nothing = page("?q=<b>nowhere").get_element_by_id("cases").text_content()
    assert "No case matches “<b>nowhere”. Show all" in nothing


def test_the_order_gives_no_hidden_value_away(page):
    assert listed(page("?sort=metrics.fnv")) == ["case3", "case1"]
    Phase.objects.update(feedback="cases")
    as_listed = listed(page())
    for order in ("metrics.fnv", "-metrics.fnv", "revealing.right", "-", "parts.", "details...", "%00"):
        assert listed(page(f"?sort={order}")) == as_listed
    assert "FNV" not in page().get_element_by_id("cases").text_content()


def test_a_flags_pictures_are_captioned_in_words():
    captions = map(wording.picture_caption, ("In the run", "nearest_CT_slice"))
    assert list(captions) == ["Submitted image", "Nearest CT slice"]
