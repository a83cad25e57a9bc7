"""Limits on size and rate, on every route that the resolver knows."""

from datetime import UTC, datetime, timedelta

import pytest
from django.test import Client

from challenge.domain.common import outages, rate_limits
from challenge.models import Submission, Tally
from challenge.web.operations import wheel
from tests.site.access.test_every_route import plant
from tests.site.support.tus import TUS, Sending, create
from tests.site.support.world import api, at_once

MB, GB = 10**6, 10**9
# docs/participants/limits.md, written out. A name stands for all of its URL's methods.
TAKE_FILES = {
    *("upload", "submit", "submissions", "import-challenge-upload", "manage-import-upload"),
    *("manage-upload", "manage-attach", "manage-truth-upload"),
    *("weights-add", "list_weights", "add_weights"),
    *("challenge_phase_add", "challenge_phase_change", "challenge_phase_rescore-upload"),
}
TAKE_PICTURES = {
    *("manage-banner", "manage-list-item", "manage-remove-list-item"),
    *("manage-upload-picture", "manage-markdown-picture"),
}
TAKE_LONG_TEXTS = {
    *("forum-new-topic", "forum-add-reply", "forum-edit-topic", "forum-edit-reply"),
    *("private-messages-send", "manage-announce"),
}
GROUND_TRUTH_ACTIONS = " ".join(
    f"{page}-{action}"
    for page in ("manage-truth", "challenge_phase_rescore")
    for action in ("upload", "cancel-validation", "go-back", "retry", "waive", "switch", "cancel-rescore")
)
COUNTED = {
    "SUBMISSIONS": "upload upload-discard uploads submit submissions resubmit submit-again "
    "weights-add weights-remove list_weights add_weights remove_weights",
    "IMPORTS": "run-again form-uploads import-challenge-upload import-challenge-apply manage-import-upload "
    "manage-import-apply manage-export manage-upload manage-attach manage-detach manage-grant "
    "manage-withdraw-grant manage-reveal manage-cancel-reveal manage-force-reveal "
    "manage-banner manage-list-item manage-upload-picture manage-markdown-picture manage-markdown-preview "
    f"challenge_phase_add challenge_phase_change {GROUND_TRUTH_ACTIONS}",
    "RESULTS": "submission result full_result image-browser runs",
    "DOWNLOADS": "kit sample manifest attachment submission-file artifact manage-ground-truth-file "
    "case-image manage-inputs-file run-log run-outputs collected-outputs example_log example_outputs "
    "paper-file",
    "PICTURES": "picture logo",
    "ANALYSES": "analysis chart compare history overall snapshot manage-ranking manage-ranking-preview "
    "manage-ranking-apply manage-truth challenge_phase_rescore my-page",
    "EXPORTS": "leaderboard-file cases-file snapshot-file manage-submissions-csv manage-ratings-file "
    "manage-people-csv manage-acceptances-csv manage-downloads-csv",
    "REPORTS": "manage-report manage-figures manage-papers-file",
    "PAPERS": "paper-send",
    "FORUM_TOPICS": "forum-topic private-messages",
    "FORUM_PREVIEWS": "forum-preview",
    "CLIENT": "wheel openapi-json",
    "ACCOUNTS": "setup delete-account openid_connect_login openid_connect_callback",
}


class Unread:
    def read(self, *_):
        pytest.fail("The body was read.")

    readline = read


def declare(client, url, length, method="POST"):
    """With a CSRF cookie, so that the check would go on to read the form."""
    client.cookies["csrftoken"] = "a" * 32
    declared = {"CONTENT_LENGTH": str(length), "CONTENT_TYPE": "multipart/form-data; boundary=b"}
    return client.generic(method, url, **declared, **{"wsgi.input": Unread()})


def said(response):
    return response.status_code, response.json()["code"]


@pytest.fixture
def clock(monkeypatch):
    times = [datetime(2030, 1, 1, 12, 0, 45, tzinfo=UTC)]
    monkeypatch.setattr(rate_limits.database, "now", lambda: times[-1])
    return times


@pytest.mark.slow
def test_every_route_has_its_size_limit_and_its_rate_limit(world, monkeypatch):
    _, readers, walk = plant(world, "full")
    walk = sorted(walk)
    admin = Client(enforce_csrf_checks=True, headers=readers["admin"].headers)
    admin.force_login(readers["admin"].user)
    stranger = Client(enforce_csrf_checks=True, headers=TUS)

    monkeypatch.setattr(outages, "free_bytes", lambda: 0)
    for name, url in walk:
        if name in TAKE_PICTURES:
            assert declare(admin, url, 21 * MB + 1).status_code == 413, url
            assert declare(admin, url, 21 * MB).status_code == 507, url
            assert declare(stranger, url, MB + 1).status_code == 403, url
            continue
        if name in TAKE_LONG_TEXTS:
            assert declare(admin, url, 10 * MB + 1).status_code == 413, url
            assert declare(stranger, url, MB + 1).status_code == 413, url
            continue
        if name == "paper-send":
            assert declare(admin, url, 60 * MB + 1).status_code == 413
            assert declare(admin, url, 60 * MB).status_code == 507
            assert declare(stranger, url, MB + 1).status_code == 403
            continue
        if name not in TAKE_FILES:
            assert declare(admin, url, MB + 1).status_code == 413, url
            continue
        assert declare(admin, url, 10 * GB + MB + 1).status_code == 413, url
        assert declare(admin, url, MB + 1, "GET").status_code == 413, url
        if url.startswith("/api/v1/uploads/"):  # tus, which has the upload's own length.
            assert declare(stranger, url, 10 * GB).status_code == 401
        else:
            assert declare(admin, url, 10 * GB).status_code == 507, url
            assert declare(stranger, url, MB + 1).status_code == (507 if "/api/" in url else 403), url

    def refuse(rate, caller, amount):
        counted.setdefault(rate.name, set()).add(name)
        raise rate_limits.TooOften("requests", 7)

    counted, client = {}, Client(enforce_csrf_checks=True)
    monkeypatch.undo()
    monkeypatch.setattr(rate_limits, "spend", refuse)
    for name, url in walk:  # noqa: B007
        client.post(url)
    assert counted == {rate: set(names.split()) for rate, names in COUNTED.items()}


@pytest.mark.slow
@pytest.mark.commits
def test_a_user_has_one_count_over_threads_sessions_and_tokens(world, clock):
    phase = world.phase(daily_quota=1)
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    sending = Sending(ann, phase, 2)
    Tally.objects.update(count=296)
    answers = at_once(lambda _: ann.post(phase, 7), range(8))
    assert sorted(answer.status_code for answer in answers) == [200, 200, 200, 201, 429, 429, 429, 429]
    refused = create(ann, phase, 1)
    assert (said(refused), refused["Retry-After"]) == ((429, "rate-limited"), "15")
    page = ann.browser.post("/challenges/c/tasks/gap/upload/", headers={"Referer": "http://testserver/"})
    assert (page.status_code, page["Retry-After"], "Try again in 15 s" in page.text) == (429, "15", True)

    run = Submission.objects.get().pk
    assert sending.patch(0, b"7").status_code == 204
    assert sending.offset() == 1
    for url in (f"{api(phase)}/submissions", f"{api(phase)}/leaderboard", f"/api/v1/submissions/{run}"):
        assert ann.api.get(url).status_code == 200
    ann.page(f"/submissions/{run}/"), ann.page("/challenges/c/tasks/gap/")
    assert list(Tally.objects.values_list("count", flat=True)) == [300]
    assert bob.post(phase, 7).status_code == 201

    clock.append(clock[0] + timedelta(seconds=15))
    spent = ann.post(phase, 8)
    assert (said(spent), "Retry-After" in spent) == ((429, "over-quota"), False)
    clock.append(clock[0] + timedelta(hours=1))
    waiting = world.phase(None, slug="later")
    assert ann.api.get(f"{api(waiting)}/sample?phase=later").status_code == 503
    assert list(Tally.objects.values_list("count", flat=True)) == [0]  # Pruned, and refunded.


def test_strangers_are_counted_by_the_ip_address_that_the_proxy_saw(settings, clock):
    def status(peer, forwarded=""):
        url = f"/client/not-{wheel.filename()}"
        return Client().get(url, REMOTE_ADDR=peer, headers={"X-Forwarded-For": forwarded}).status_code

    assert {status("192.0.2.1"), status("2001:db8:0:1::1"), status("")} == {404}
    Tally.objects.update(count=299)
    assert [status("192.0.2.1"), status("192.0.2.1", "192.0.2.9"), status("::ffff:192.0.2.1")] == [
        404,
        429,
        429,
    ]
    assert [status(f"2001:db8:0:{end}") for end in ("1::2", "1:ffff::3", "2::1")] == [404, 429, 404]
    settings.ALLAUTH_TRUSTED_PROXY_COUNT = 1
    assert status("127.0.0.1", "192.0.2.9, 192.0.2.1") == 429
    assert status("127.0.0.1", "192.0.2.1, 192.0.2.9") == 404
    assert "192.0" not in " ".join(Tally.objects.values_list("key", flat=True))

    settings.ACCOUNT_RATE_LIMITS = {"signup": "1/h/ip"}
    *_, second = (Client().post("/accounts/signup/") for _ in range(2))
    assert (second.status_code, second["Retry-After"]) == (429, "60")
