"""Resuming downloads by `Range`, as RFC 9110 has it, and the version header on every tus answer."""

import hashlib

import pytest
from django.core.files.base import ContentFile
from django.db import OperationalError
from django.test import Client

from challenge.domain.common import rate_limits
from challenge.domain.submissions import attachments
from tests.site.support.tus import TUS
from tests.site.support.world import MANAGE, api

DATA = bytes(range(250)) * 4_000  # A million bytes.
TAG = f'"{hashlib.sha256(DATA).hexdigest()}"'


def answer(response):
    body = response.getvalue()
    assert int(response["Content-Length"]) == len(body)
    return response.status_code, response.get("Content-Range"), body


def test_a_range_gives_those_bytes_or_else_the_whole_file(world):
    ann = world.participant(phase := world.phase())
    attached = attachments.add(phase, title="Scans", by=None, content=ContentFile(DATA, "scans.zip"))
    url = f"{api(phase)}/attachments/{attached.pk}"
    for header, first, last in (
        ("bytes=0-0", 0, 0),
        ("bytes=7-600000", 7, 600_000),
        ("bytes=999990-", 999_990, 999_999),
        ("bytes=-500", 999_500, 999_999),
        ("bytes=-2000000", 0, 999_999),
        (f"bytes=5-{10**25}", 5, 999_999),
    ):
        expected = (206, f"bytes {first}-{last}/1000000", DATA[first : last + 1])
        assert answer(ann.api.get(url, headers={"Range": header, "If-Range": TAG})) == expected
    for header in ("bytes=1000000-", "bytes=-0", f"bytes={10**25}-"):
        refused = ann.api.get(url, headers={"Range": header})
        assert (*answer(refused)[:2], refused.json()["code"]) == (416, "bytes */1000000", "range")
    for headers in (
        *({"Range": header} for header in ("bytes=9-3", "bytes=0-1,5-6", "lines=1-2", "bytes=-", "bytes=a-")),
        *(
            {"Range": "bytes=5-", "If-Range": tag}
            for tag in ('"old"', f"W/{TAG}", "Sun, 06 Nov 1994 08:49:37 GMT")
        ),
    ):
        assert answer(ann.api.get(url, headers=headers)) == (200, None, DATA)
    assert Client().get(url, headers={"Range": "bytes=0-9"}).status_code == 401


def test_every_stored_file_can_be_resumed(world):
    ann = world.participant(phase := world.phase())
    olga, task = world.organizer(phase), phase.task.get_absolute_url()
    submission = ann.submit(phase, "123")
    for client, url in (
        (ann.browser, f"{task}kit/"),
        (ann.browser, f"{task}sample/"),
        (ann.browser, f"/submissions/{submission}/file"),
        (ann.api, f"{api(phase)}/kit"),
        (ann.api, f"{api(phase)}/sample"),
        (olga.browser, f"{MANAGE}protocols/{phase.protocol_id}/truth"),
    ):
        whole = client.get(url)
        data = whole.getvalue()
        assert (whole["Accept-Ranges"], whole["ETag"]) == ("bytes", f'"{hashlib.sha256(data).hexdigest()}"')
        rest = client.get(url, headers={"Range": "bytes=-1", "If-Range": whole["ETag"]})
        assert answer(rest) == (206, f"bytes {len(data) - 1}-{len(data) - 1}/{len(data)}", data[-1:])
        assert rest["Content-Disposition"] == whole["Content-Disposition"]


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        (rate_limits.TooOften("attempts", 60), 429),
        (OperationalError("away"), 503),
        (ZeroDivisionError(), 500),
    ],
)
def test_tus_refusals_from_outside_the_view_name_the_version(world, monkeypatch, fault, status):
    ann = world.participant(phase := world.phase(None))
    client = Client(headers=ann.headers | TUS, raise_request_exception=False)

    def fail(*_):
        raise fault

    answers = [
        client.put("/api/v1/uploads/1"),
        client.generic("PATCH", "/api/v1/uploads/1", CONTENT_LENGTH=str(10**11)),
    ]
    monkeypatch.setattr(rate_limits, "spend", fail)
    answers += [client.post(url) for url in (f"{api(phase)}/uploads", "/api/v1/uploads")]
    found = [(each.status_code, each.get("Tus-Resumable")) for each in answers]
    assert found == [(each, "1.0.0") for each in (405, 413, status, status)]
    assert "Tus-Resumable" not in client.get(api(phase))
