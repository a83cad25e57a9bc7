"""Schemathesis calls every route from its description, on a site that has something at each."""

import pytest
import schemathesis
from django.core.files.base import ContentFile
from django.core.wsgi import get_wsgi_application
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from challenge.domain.submissions import attachments, uploads
from challenge.models import Tally
from tests.site.support.tus import BYTES, Sending
from tests.site.support.world import quiz

CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]
# These succeed only in a phase that takes algorithms: see tests/site/algorithms/test_api.py.
NEED_ALGORITHMS = {
    "POST /api/v1/uploads",
    "POST /api/v1/challenges/{challenge}/tasks/{task}/weights",
    "POST /api/v1/challenges/{challenge}/tasks/{task}/resubmissions",
    "GET /api/v1/submissions/{id}/runs/{run}/log",
    "GET /api/v1/submissions/{id}/runs/{run}/outputs",
}


@pytest.mark.slow
@pytest.mark.parametrize("examples", [6, pytest.param(100, marks=pytest.mark.long)])
@pytest.mark.commits
def test_no_server_error_and_no_answer_outside_the_schema(world, examples, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # Schemathesis leaves a folder behind.
    monkeypatch.setattr(uploads, "MAX_UNFINISHED", 10_000)
    phase = world.phase(quiz(q1="a"), kind="quiz", daily_quota=None, feedback="full")
    ann = world.participant(phase)
    attachments.add(phase, title="Link", url="https://example.org", by=None)
    file = attachments.add(phase, title="File", content=ContentFile(b"data", "data.txt"), by=None)
    real = {"challenge": "c", "task": "quiz", "id": ann.submit(phase, quiz(q1="a")), "attachment": file.pk}
    real |= {"run": 1, "sha256": "0" * 64}
    world.work()
    schema = schemathesis.openapi.from_wsgi("/api/v1/openapi.json", get_wsgi_application())
    schemathesis.serializer.alias(BYTES, "application/octet-stream")
    schemathesis.checks.load_all_checks()
    checks = schemathesis.checks.CHECKS.get_by_names(CHECKS)
    operations, succeeded = [each.ok() for each in schema.get_all_operations()], set()

    def call(case, headers):
        if case.call_and_validate(headers=headers, checks=checks).status_code < 300:
            succeeded.add(case.operation.label)

    for operation in operations:
        names = {parameter.name for parameter in operation.path_parameters}

        def aim(case, names=names):
            """Random names would only ever reach the answer 404."""
            Tally.objects.all().delete()  # So would a sender past the rate limit, with 429.
            there = real | ({"upload": Sending(ann, phase, 50).id} if "upload" in names else {})
            case.path_parameters = {name: there[name] for name in names}
            return case

        @seed(4)
        @settings(max_examples=examples, suppress_health_check=list(HealthCheck))
        @given(st.one_of(map(operation.as_strategy, GenerationMode)))
        def fuzz(case):
            call(case, ann.headers)
            call(aim(case), ann.headers)

        fuzz()
    # Random values seldom make a whole upload or name a board, so those answers get one case each.
    task, whole = {name: real[name] for name in ("challenge", "task")}, Sending(ann, phase, 2)
    post = schema["/api/v1/challenges/{challenge}/tasks/{task}/submissions"]["POST"]
    call(post.Case(path_parameters=task, body={"file": b"{}"}, media_type="multipart/form-data"), ann.headers)
    board = schema["/api/v1/challenges/{challenge}/tasks/{task}/leaderboard"]["GET"]
    call(board.Case(path_parameters=task), ann.headers)
    patch = schema["/api/v1/uploads/{upload}"]["PATCH"]
    call(
        patch.Case(path_parameters={"upload": whole.id}, body=b"{}", media_type=BYTES),
        whole.headers | {"Upload-Offset": "0"},
    )
    assert len(operations) == 29
    assert {operation.label for operation in operations} - succeeded == NEED_ALGORITHMS
