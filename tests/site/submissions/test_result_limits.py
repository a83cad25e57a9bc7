"""Reading stored Results is rationed by their size, on every route that parses one."""

from datetime import timedelta

import pytest

from challenge.domain.common.rate_limits import Rate
from challenge.http import large_results
from challenge.models import SplitResult, Tally
from tests.site.support.contest import TASK, contest
from tests.site.web.test_limits import clock  # noqa: F401

pytestmark = pytest.mark.usefixtures("clock")  # It stands at 45 seconds past a minute.


def pad_results_to(characters):
    for result in SplitResult.objects.all():
        SplitResult.objects.filter(pk=result.pk).update(document=result.document.ljust(characters))


@pytest.mark.slow
def test_the_routes_that_parse_a_result_share_100_megabytes_a_minute(world):
    _, ann, bob = contest(world, "ann", "bob", feedback="full")
    pad_results_to(1_999_500)
    page = f"/submissions/{ann.sent}/"
    urls = [page, f"{page}result.json", f"{page}artifacts/q00.txt", f"{TASK}compare/"]

    def statuses():
        from_api = ann.api.get(f"/api/v1/submissions/{ann.sent}/result")
        return [from_api.status_code, *(ann.browser.get(url).status_code for url in urls)]

    assert statuses() == [200] * 5
    tally = Tally.objects.filter(key__startswith="READ_KILOBYTES")
    assert tally.get().count == 4 * 2_000  # A comparison reads two, and the page and the artifact none.
    assert not large_results._LOCK.locked()
    assert bob.browser.get(f"{page}result.json").status_code == 404  # Which tells nothing of its size.
    assert tally.count() == 1

    tally.update(count=99_999)
    assert statuses() == [200, 200, 429, 200, 429]
    assert bob.browser.get(f"/submissions/{bob.sent}/result.json").status_code == 200


@pytest.mark.slow
def test_an_export_of_several_minutes_share_works_once_and_then_waits(world, clock, monkeypatch):  # noqa: F811
    _, ann, *_ = contest(world)
    pad_results_to(62_500)  # The four of them are 250 kB.
    monkeypatch.setattr(Rate.EXPORTED_KILOBYTES, "limit", 100)
    assert ann.browser.get(f"{TASK}cases.csv").getvalue().count(b"\n") == 1 + 4 * 24
    for form in ("csv", "json", "csv?layout=challenger"):
        refused = ann.browser.get(f"{TASK}cases.{form}")
        assert (refused.status_code, refused["Retry-After"]) == (429, "135")
    assert ann.browser.get(f"/submissions/{ann.sent}/").status_code == 200

    for seconds, status in ((134, 429), (1, 200)):
        clock.append(clock[-1] + timedelta(seconds=seconds))
        assert ann.browser.get(f"{TASK}cases.csv").status_code == status
