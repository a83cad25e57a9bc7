"""A Result that is read in sections shows what its whole document has, and no more."""

import json
import random
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from challenge.domain.access import visibility
from challenge.domain.analysis import weak_spots
from challenge.domain.operations.integrity import verifying
from challenge.domain.results import sections
from challenge.domain.results.case_list import CaseList
from challenge.domain.results.stored_results import StoredResult
from challenge.models import Phase, ResultSection, SplitResult, Submission
from challenge.web.common.filters import having, lacking
from challenge.web.submissions.case_selection import CaseSelection
from evaluation.contract import CaseResult, Metric
from tests.site.support.sheets import regions
from tests.site.support.stored_results import replace_document
from tests.site.support.world import quiz

COUNT = 150
MIGRATION = import_module("challenge.migrations.0019_fill_result_sections")


@pytest.fixture
def ann(world):
    """A team with a scored submission of 150 cases, whose FNV is secret on single cases."""
    rng, ids = random.Random(0), [f"case{number}" for number in range(COUNT)]
    phase = world.phase(
        quiz(**{id_: rng.choice(["north", "south"]) for id_ in ids}), kind="sheet", feedback="full"
    )
    answers = {
        id_: {"dice": regions(rng.random(), rng.random()), "fpv": 1, "fnv": rng.random()} for id_ in ids
    }
    person = world.participant(phase)
    person.sent = person.submit(phase, json.dumps(answers), "answers.json")
    world.work()
    return person


@pytest.fixture
def listed(ann):
    """Return a function that stores any cases as the Result's, and returns their list."""

    def store(cases):
        stored = SplitResult.objects.get()
        document = json.loads(stored.document) | {"cases": [case.model_dump() for case in cases]}
        replace_document(stored, json.dumps(document))
        return CaseList(StoredResult(stored.pk), lambda case: case)

    return store


def ids_of(cases):
    return [case.id for case in cases]


def test_a_page_gets_the_cases_of_the_download_without_reading_the_document(ann):
    for feedback, count in (("full", COUNT), ("cases", COUNT), ("summary", 0)):
        Phase.objects.update(feedback=feedback)
        whole = ann.api.get(f"/api/v1/submissions/{ann.sent}/result").json()
        with CaptureQueriesContext(connection) as queries:
            result = visibility.submission_with_case_list(ann.user, Submission.objects.get()).result
            result = result.model_copy(update={"cases": list(result.cases)})
            ann.page(f"/submissions/{ann.sent}/?q=case77&sort=-parts.kidney")
        assert (result.model_dump(mode="json"), len(result.cases)) == (whole, count)
        assert any("fnv" in case.metrics for case in result.cases) == (feedback == "full")
        assert [each["sql"] for each in queries if '"challenge_splitresult"."document"' in each["sql"]] == []


def test_searching_and_sorting_across_sections_agree_with_plain_python(listed, monkeypatch):
    monkeypatch.setattr(sections, "SEARCH_LINES_PER_SECTION", 40)
    monkeypatch.setattr(sections, "_VALUES_PER_SECTION", 400)  # Two columns in each.
    rng = random.Random(1)
    cases = [
        CaseResult(
            id=f"Fall\n{number}",
            groups={"street": rng.choice(["Straße", "Weg"])},
            metrics={name: rng.choice([None, 0, 0.5, rng.random()]) for name in "abc"},
        )
        for number in rng.sample(range(1_000), COUNT)
    ]
    stored = listed(cases)
    assert (list(stored), stored[-1], stored[60:70]) == (cases, cases[-1], cases[60:70])
    found = [case for case in cases if "7" in case.id and case.groups["street"] == "Straße"]
    assert list(CaseSelection("STRASSE 7", "", None).apply(stored)) == found
    by_number = sorted(found, key=lambda case: -int(case.id.split()[1]))
    assert list(CaseSelection("7 straße", "-id", None).apply(stored)) == by_number
    for name in "abc":
        known = [case for case in cases if case.metrics[name] is not None]
        for sign in ("", "-"):
            expected = sorted(known, key=lambda case: case.metrics[name], reverse=bool(sign))
            expected += [case for case in cases if case.metrics[name] is None]
            assert ids_of(CaseSelection("", f"{sign}metrics.{name}", None).apply(stored)) == ids_of(expected)


@pytest.mark.parametrize("has_column", [True, False])
def test_cases_without_a_number_come_last_in_both_directions(listed, monkeypatch, has_column):
    if not has_column:
        monkeypatch.setattr(sections, "_MAX_DETAIL_COLUMNS", 1)
    counts = {"a": None, "b": 2, "c": "many", "d": 1}
    cases = listed([CaseResult(id=id_, revealing={"counts": {"missed": n}}) for id_, n in counts.items()])
    for sign, expected in (("", "dbac"), ("-", "bdac")):
        ordered = CaseSelection("", f"{sign}revealing.counts.missed", None).apply(cases)
        assert "".join(ids_of(ordered)) == expected
    assert ids_of(having(cases, "revealing.counts.missed")) == ["b", "c", "d"]
    assert ids_of(lacking(cases, "revealing.counts.missed")) == ["a"]


def test_hidden_details_neither_sort_nor_select(ann, listed):
    listed(
        [CaseResult(id=id_, revealing={"place": place}) for id_, place in (("a", 2), ("b", 1), ("c", None))]
    )
    for feedback, order, with_place in (("full", "bac", "ab"), ("cases", "abc", "")):
        Phase.objects.update(feedback=feedback)
        cases = visibility.submission_with_case_list(ann.user, Submission.objects.get()).case_list
        assert "".join(ids_of(CaseSelection("", "revealing.place", None).apply(cases))) == order
        assert "".join(ids_of(having(cases, "revealing.place"))) == with_place
        assert cases.reveals == (feedback == "full")


def test_the_worst_cases_leave_out_those_without_weight_and_count_their_equals(listed):
    values = [0.0, 0.9, 0.2, None, 0.2, 0.1, 0.2, 0.2, 0.5]
    cases = listed(
        [CaseResult(id=str(at), weight=min(at, 1), metrics={"m": m}) for at, m in enumerate(values)]
    )
    for is_higher, worst, equals, best in ((True, "524", 2, 0.9), (False, "182", 3, 0.1)):
        metrics = [Metric(name="m", label="M", higher_is_better=is_higher)]
        found = weak_spots.worst_cases(cases, metrics, metrics)
        assert ("".join(spot.name for spot in found.worst), found.equally_bad, found.best) == (
            worst,
            equals,
            best,
        )


@pytest.mark.commits
def test_verify_finds_a_changed_lost_or_added_section(ann):
    def faults():
        return [fault.message for fault in verifying.verify().faults]

    assert faults() == []
    result = SplitResult.objects.get()
    sound = sections.divide(result.document)
    for changed in (
        sound | {"cases.1": sound["cases.0"]},
        sound | {"cases.1": sound["cases.1"][:-9]},
        sound | {"cases.9": sound["cases.0"]},
        {name: content for name, content in sound.items() if name != "search.0"},
    ):
        result.sections.all().delete()
        ResultSection.objects.bulk_create(
            ResultSection(result=result, name=n, content=c) for n, c in changed.items()
        )
        [fault] = faults()
        assert "differs from the copy in sections" in fault


@pytest.mark.commits
def test_the_migration_divides_each_result_and_passes_over_a_damaged_one(ann):
    def cases_on_page():
        return (
            ann.page(f"/submissions/{ann.sent}/?sort=metrics.fnv")
            .split('id="cases"')[1]
            .split("</section>")[0]
        )

    before, stored = cases_on_page(), set(ResultSection.objects.values_list("name", flat=True))
    ResultSection.objects.all().delete()
    assert cases_on_page() == before  # From the document.
    evaluation = SplitResult.objects.get().evaluation
    damaged = SplitResult.objects.create(evaluation=evaluation, split="x", metrics={}, document='{"cases": [')
    for _ in range(2):
        MIGRATION.divide_results(apps, None)
    assert (set(ResultSection.objects.values_list("name", flat=True)), damaged.sections.count()) == (
        stored,
        0,
    )
    damaged.delete()
    assert (cases_on_page(), verifying.verify().faults) == (before, [])
