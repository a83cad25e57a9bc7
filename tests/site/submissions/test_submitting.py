from datetime import UTC, datetime, timedelta

import pytest
from django.core.files.storage import default_storage
from django.utils import timezone

from challenge.infrastructure import broker
from challenge.models import Job, Phase, StoredFile, Submission
from tests.site.support.world import Person, api, at_once
from tests.support.pathless import PathlessStorage
from tests.support.servers import free_port, wait_for


def test_upload_is_queued_then_scored(world):
    ann = world.participant(phase := world.phase())
    id_ = ann.submit(phase, 13)
    expected = {"id": id_, "status": "queued", "finished": False, "metrics": None, "problems": []}
    assert {name: ann.run(id_)[name] for name in expected} == expected
    world.work()
    assert {name: ann.run(id_)[name] for name in expected} == {
        "id": id_,
        "status": "scored",
        "finished": True,
        "metrics": {"gap": 3},
        "problems": [],
    }


def test_quota_is_reserved_at_upload_and_refunded_for_an_invalid_file(world):
    ann = world.participant(phase := world.phase(daily_quota=2))
    ann.submit(phase, 1)
    invalid = ann.submit(phase, "seven")
    refused = ann.post(phase, 3)
    assert (refused.status_code, refused.json()["code"]) == (429, "over-quota")
    world.work()
    assert [problem["message"] for problem in ann.run(invalid)["problems"]] == ["seven is not a number."]
    assert (ann.run(invalid)["status"], ann.remaining(phase)) == ("invalid", 1)


def test_quota_is_per_team_and_resets_at_midnight_utc(world):
    phase = world.phase(daily_quota=1)
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    ann.submit(phase, 1)
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    quota = bob.api.get(f"{api(phase)}/quota").json()
    assert (quota["remaining"], datetime.fromisoformat(quota["resets_at"])) == (1, midnight + timedelta(1))
    Submission.objects.update(received_at=midnight)
    assert ann.remaining(phase) == 0
    Submission.objects.update(received_at=midnight - timedelta(microseconds=1))
    assert ann.remaining(phase) == 1


def test_unlimited_quota_is_null(world):
    ann = world.participant(phase := world.phase(daily_quota=None))
    assert ann.api.get(f"{api(phase)}/quota").json() == {"remaining": None, "resets_at": None}


@pytest.mark.commits
def test_twenty_uploads_at_once_against_a_quota_of_five(world):
    ann = world.participant(phase := world.phase())
    statuses = at_once(lambda number: ann.post(phase, number).status_code, range(20))
    assert sorted(statuses) == [201] * 5 + [429] * 15


@pytest.mark.commits
@pytest.mark.slow
def test_one_file_sent_many_times_at_once_is_one_submission_even_over_quota(world):
    ann = world.participant(phase := world.phase(daily_quota=1))
    responses = at_once(lambda _: ann.post(phase, 7), range(8))
    assert sorted(response.status_code for response in responses) == [200] * 7 + [201]
    assert len({response.json()["id"] for response in responses}) == 1


@pytest.mark.slow
def test_same_bytes_are_new_for_a_rival_after_our_failure_or_under_a_corrected_name(world):
    phase = world.phase()
    ann, bob = world.participant(phase), world.participant(phase, "bob")
    for data in (7, "7\nraise"):
        ann.submit(phase, data)
    ann.submit(phase, 8, "number.zip")
    world.work()
    assert ann.post(phase, 8, "number.zip").status_code == 200
    again = [bob.post(phase, 7), ann.post(phase, "7\nraise"), ann.post(phase, 8, "number.txt")]
    assert [response.status_code for response in again] == [201] * 3


def test_idempotency_key_answers_even_after_the_deadline_and_refuses_another_file(world):
    ann, key = world.participant(phase := world.phase()), {"Idempotency-Key": "k"}
    first = ann.post(phase, 7, **key)
    Phase.objects.update(closes_at=timezone.now())
    again, other = ann.post(phase, 7, **key), ann.post(phase, 8, **key)
    assert (again.status_code, again.json()) == (200, first.json() | {"repeat": True})
    assert (other.status_code, other.json()["code"]) == (409, "key-reused")


@pytest.mark.parametrize(("hours", "code"), [((1, 2), "not-open"), ((-2, -1), "closed")])
def test_upload_outside_the_window_is_refused_and_stores_nothing(world, hours, code):
    opens, closes = (timezone.now() + timedelta(hours=h) for h in hours)
    ann = world.participant(phase := world.phase(opens_at=opens, closes_at=closes))
    before, response = StoredFile.objects.count(), ann.post(phase, 7)
    assert (response.status_code, response.json()["code"], StoredFile.objects.count()) == (403, code, before)


@pytest.mark.parametrize("size", [1_001, 2_000_000])
def test_upload_past_the_size_limit_is_refused(world, settings, size):
    ann = world.participant(phase := world.phase())
    settings.UPLOAD_LIMIT_BYTES = 1_000
    response = ann.post(phase, b"1" * size)
    assert (response.status_code, response.json()["code"]) == (413, "too-large")
    assert "larger than 1 kB" in response.json()["message"]
    assert ann.post(phase, b"1" * 1_000).status_code == 201


def test_stranger_cannot_upload_and_a_task_without_ground_truth_answers_503(world):
    phase = world.phase(truth=None)
    assert Person("eve").post(phase, 7).json()["code"] == "not-joined"
    ann = world.participant(phase)
    answers = [
        ann.post(phase, 7),
        *(ann.api.get(f"{api(phase)}/{r}") for r in ("quota", "sample", "leaderboard")),
    ]
    assert [answer.status_code for answer in answers] == [503] * 4


def test_upload_that_breaks_off_makes_no_submission(world):
    ann = world.participant(phase := world.phase())
    body = b'--x\r\nContent-Disposition: form-data; name="file"; filename="run.txt"\r\n\r\n1234'
    response = ann.api.post(f"{api(phase)}/submissions", body, "multipart/form-data; boundary=x")
    assert (response.status_code, Submission.objects.count()) == (400, 0)


def test_upload_is_not_acknowledged_unless_its_file_is_stored(world, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    ann = world.participant(phase := world.phase())
    monkeypatch.setattr(default_storage, "save", full)
    assert ann.post(phase, 7).status_code == 507
    assert (Submission.objects.count(), ann.remaining(phase)) == (0, 5)


@pytest.mark.commits
def test_upload_is_kept_when_the_broker_is_down(world, monkeypatch, caplog):
    ann = world.participant(phase := world.phase())
    connect, closed = broker.app.connection_for_write, f"redis://127.0.0.1:{free_port()}/0"
    monkeypatch.setattr(
        broker.app, "connection_for_write", lambda **o: connect(closed, transport="redis", **o)
    )
    ann.submit(phase, 7)
    wait_for(lambda: "Could not wake" in caplog.text, what="the warning")
    assert Job.objects.filter(finished_at=None).count() == 1


def test_everything_works_on_a_storage_without_paths(world, settings):
    settings.STORAGES = settings.STORAGES | {
        "default": {"BACKEND": f"{PathlessStorage.__module__}.PathlessStorage"}
    }
    with pytest.raises(NotImplementedError):
        default_storage.path("anything")
    ann = world.participant(phase := world.phase({"references.csv": b"id,value\na,41\n"}))
    ann.submit(phase, ann.api.get(f"{api(phase)}/sample").getvalue())
    world.work()
    assert world.board(phase) == [(1, "ann", 41)]
