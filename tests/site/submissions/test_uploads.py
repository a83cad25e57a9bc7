"""Resumable uploads. Whatever goes wrong, the end is one correct submission, or a refusal at no charge."""

import hashlib
import io
import random
from datetime import timedelta
from email.utils import parsedate_to_datetime

import pytest
from django.core.files.storage import default_storage
from django.db import OperationalError
from django.test import Client
from django.utils import timezone

from challenge.domain.challenges import reveals
from challenge.domain.common import files
from challenge.domain.submissions import evaluations, finalize, upload_chunks, uploads
from challenge.models import Arrival, Job, Phase, Piece, Submission, Upload
from tests.site.support.tus import BYTES, TUS, Body, Sending, create, metadata
from tests.site.support.world import MANAGE, Person, api, at_once, close, truth_page
from tests.support.files import zipped
from tests.support.pathless import PathlessStorage

BEING_STORED = "An upload has arrived, and is still being stored."


class Crash(BaseException):
    """No handler sees it, as none sees a kill."""


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


def said(response):
    return response.status_code, response.json()["code"]


def sent(person, submission):
    return person.browser.get(f"/submissions/{submission}/file").getvalue()


def stored_pieces(sending):
    try:
        return default_storage.listdir(f"uploads/{sending.id.replace('-', '')}")[1]
    except FileNotFoundError:
        return []


def sweep(world):
    finalize.queue_due_jobs()
    world.work()


@pytest.fixture
def phase(world):
    return world.phase()


@pytest.fixture
def ann(world, phase):
    return world.participant(phase)


def test_submission_in_two_requests_is_scored(world, phase, ann):
    run = Sending(ann, phase, 4, filename="C:\\runs\\sept é.txt", method="U-Net")
    first = run.patch(0, b"7.")
    assert (first.status_code, first["Upload-Offset"], first["Tus-Resumable"]) == (204, "2", "1.0.0")
    assert "Submission-Id" not in first
    left = parsedate_to_datetime(first["Upload-Expires"]) - timezone.now()
    assert timedelta(hours=23.9) < left <= timedelta(hours=24)
    head = run.head()
    assert (head["Upload-Offset"], head["Upload-Length"], head["Cache-Control"]) == ("2", "4", "no-store")
    assert head["Upload-Metadata"] == metadata(filename="C:\\runs\\sept é.txt", method="U-Net")
    assert (ann.remaining(phase), len(stored_pieces(run))) == (5, 1)

    id_ = run.patch(2, b"25")["Submission-Id"]
    assert run.head()["Submission-Id"] == run.patch(4, b"", CONTENT_TYPE=BYTES)["Submission-Id"] == id_
    world.work()
    assert world.board(phase) == [(1, "ann", 2.75)]
    assert (ann.run(id_)["filename"], ann.run(id_)["method"]) == ("sept é.txt", "U-Net")
    assert (ann.remaining(phase), stored_pieces(run)) == (4, [])


def test_protocol_basics(phase, ann):
    offered = Client().options(f"{api(phase)}/uploads")
    assert (offered.status_code, offered["Tus-Version"]) == (204, "1.0.0")
    assert (offered["Tus-Extension"], offered["Tus-Max-Size"]) == (
        "creation,expiration,termination",
        "10000000000",
    )
    assert said(create(ann, phase, 1, {"Tus-Resumable": "0.2.2"})) == (412, "tus-version")
    unknown = create(ann, phase, 1, {"Authorization": "Bearer wrong"})
    assert (unknown.status_code, unknown["Tus-Resumable"]) == (401, "1.0.0")
    run = Sending(ann, phase, 2)
    assert said(run.patch(0, b"7", content_type="text/plain")) == (415, "media-type")
    run.request("POST", b"7", headers={"X-HTTP-Method-Override": "PATCH", "Upload-Offset": "0"})
    assert run.offset() == 1
    assert run.request("DELETE").status_code == 204
    assert (run.head().status_code, run.patch(1, b"7").status_code, stored_pieces(run)) == (404, 404, [])


@pytest.mark.parametrize(
    "headers",
    [
        *({"Upload-Length": text} for text in ("", "-1", "1.0", "٣", "9" * 30)),
        *({"Upload-Metadata": text} for text in ("filename !!", "a YQ==,a Yg==", ",", "a\tb YQ==")),
        {"Upload-Metadata": metadata(filename="x" * 256)},
        {"Upload-Metadata": metadata(paper_url="javascript:alert(1)")},
        {"Upload-Metadata": metadata(sha256="abc")},
    ],
    ids=str,
)
def test_malformed_creation_is_refused(phase, ann, headers):
    assert (create(ann, phase, 1, headers).status_code, Upload.objects.count()) == (400, 0)


def test_window_quota_and_size_are_checked_before_the_first_byte(phase, ann):
    assert said(create(ann, phase, 10**10 + 1)) == (413, "too-large")
    assert said(create(Person("eve"), phase, 1)) == (403, "not-joined")
    Phase.objects.update(daily_quota=0)
    assert said(create(ann, phase, 1)) == (429, "over-quota")
    close(phase)
    assert said(create(ann, phase, 1)) == (403, "closed")
    assert not Upload.objects.exists()


def test_quota_is_checked_again_at_the_end(world, phase, ann):
    Phase.objects.update(daily_quota=1)
    run = Sending(ann, phase, 1)
    ann.submit(phase, 8)
    assert said(run.patch(0, b"7")) == (429, "over-quota")
    assert (run.head().status_code, Submission.objects.count(), stored_pieces(run)) == (429, 1, [])


def test_wrong_offset_and_excess_bytes_change_nothing(phase, ann):
    run = Sending(ann, phase, 3)
    run.patch(0, b"7")
    assert said(run.patch(0, b"999")) == said(run.patch(2, b"9")) == (409, "wrong-offset")
    assert said(run.patch(1, b"999")) == said(run.patch_chunked(1, io.BytesIO(b"999"))) == (413, "excess")
    assert (run.offset(), Submission.objects.count()) == (1, 0)
    assert sent(ann, run.patch_chunked(1, io.BytesIO(b".5"))["Submission-Id"]) == b"7.5"


def test_excess_just_past_the_end_of_a_chunk_makes_no_submission(phase, ann, monkeypatch):
    monkeypatch.setattr(upload_chunks, "CHUNK_BYTES", size := 256 << 10)
    run = Sending(ann, phase, size)
    assert said(run.patch_chunked(0, io.BytesIO(bytes(size + 1)))) == (413, "excess")
    assert run.offset() == 0


@pytest.mark.parametrize("storage", ["folder", "objects"])
def test_bytes_survive_any_interruptions(phase, ann, monkeypatch, settings, storage):
    if storage == "objects":
        backend = {"BACKEND": f"{PathlessStorage.__module__}.PathlessStorage"}
        settings.STORAGES = settings.STORAGES | {"default": backend}
    monkeypatch.setattr(upload_chunks, "CHUNK_BYTES", 300_000)
    chance = random.Random(4)
    data = chance.randbytes(5_000_000)
    run = Sending(ann, phase, len(data), sha256=hashlib.sha256(data).hexdigest())
    while (offset := run.offset()) < len(data):
        part = data[offset : offset + chance.choice([1, 999, 1_300_000])]
        run.patch_chunked(offset, Body(part, raising(ConnectionResetError())))
        assert run.offset() == offset + len(part)
    assert sent(ann, run.head()["Submission-Id"]) == data
    assert stored_pieces(run) == []


def test_newer_request_takes_over_from_one_that_hangs(phase, ann):
    run, answers = Sending(ann, phase, 3), []
    stale = run.patch_chunked(0, Body(b"99", lambda: answers.append(run.patch(0, b"7"))))
    assert (answers[0].status_code, said(stale)) == (204, (409, "wrong-offset"))
    assert len(stored_pieces(run)) == 1
    assert sent(ann, run.patch(1, b".5")["Submission-Id"]) == b"7.5"


@pytest.mark.commits
def test_patches_at_once_make_one_submission_of_one_requests_bytes(phase, ann):
    run = Sending(ann, phase, 100_000)
    answers = at_once(lambda digit: run.patch(0, digit * 100_000), [b"1", b"2", b"3", b"4"])
    assert sorted(answer.status_code for answer in answers) == [204, 409, 409, 409]
    winner = next(n for n, answer in enumerate(answers, 1) if answer.status_code == 204)
    assert sent(ann, Submission.objects.get().pk) == str(winner).encode() * 100_000
    assert ann.remaining(phase) == 4


def test_changed_file_is_refused_by_its_digest(phase, ann):
    run = Sending(ann, phase, 1, sha256=hashlib.sha256(b"7").hexdigest())
    assert (said(run.patch(0, b"8")), ann.remaining(phase)) == ((400, "checksum"), 5)


def test_empty_file_is_complete_at_once_and_invalid(world, phase, ann):
    id_ = create(ann, phase, 0)["Submission-Id"]
    world.work()
    assert (ann.run(id_)["problems"][0]["code"], ann.remaining(phase)) == ("empty", 5)


def test_deadline_that_passes_during_the_last_request_or_before_it(phase, ann):
    during, before = Sending(ann, phase, 1), Sending(ann, phase, 1)
    assert said(during.patch_chunked(0, Body(b"7", lambda: close(phase)))) == (403, "closed")
    assert (said(before.patch(0, b"7")), before.head().status_code) == ((403, "closed"), 403)
    assert ann.remaining(phase) == 5
    Phase.objects.update(closes_at=None)  # An extension lets it go on.
    assert "Submission-Id" in before.patch(0, b"7")


def test_grace_is_for_uploads_begun_in_time_and_holds_the_reveal(world, phase, ann):
    now, minute = timezone.now(), timedelta(minutes=1)
    timely, slow = Sending(ann, phase, 1), Sending(ann, phase, 1)
    Upload.objects.update(created_at=now - 20 * minute)
    Phase.objects.update(opens_at=now - 60 * minute, closes_at=now - 9 * minute, grace_minutes=10)
    assert said(create(ann, phase, 1)) == said(ann.post(phase, 7)) == (403, "closed")
    assert "Submission-Id" in timely.patch(0, b"7")
    world.work()
    assert world.board(phase) == [(1, "ann", 3)]
    assert "can upload or choose" in reveals.obstacles(Phase.objects.get(), at=timezone.now())[0]
    Phase.objects.update(closes_at=now - 11 * minute)
    assert said(slow.patch(0, b"8")) == (403, "closed")
    assert reveals.obstacles(Phase.objects.get(), at=timezone.now()) == []


@pytest.mark.parametrize("before_midnight", [0, 60])
def test_grace_that_passes_midnight_brings_no_new_days_quota(phase, ann, before_midnight):
    first, second = Sending(ann, phase, 1), Sending(ann, phase, 1)
    ann.submit(phase, 1)
    end = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(
        seconds=before_midnight
    )
    earlier = end - timedelta(hours=1)
    Phase.objects.update(opens_at=earlier, closes_at=end, grace_minutes=1_500, daily_quota=2)
    Upload.objects.update(created_at=earlier)
    Submission.objects.update(received_at=earlier)
    assert "Submission-Id" in first.patch(0, b"2")
    assert said(second.patch(0, b"3")) == (429, "over-quota")


def test_repeat_that_declares_its_digest_needs_no_quota_and_cannot_lie(phase, ann):
    Phase.objects.update(daily_quota=1)
    id_, seven = ann.submit(phase, 7), hashlib.sha256(b"7").hexdigest()
    again = Sending(ann, phase, 1, sha256=seven)
    assert again.patch(0, b"7")["Submission-Id"] == again.request("DELETE")["Submission-Id"] == id_
    assert said(Sending(ann, phase, 1, sha256=seven).patch(0, b"8")) == (400, "checksum")


def test_an_upload_in_its_grace_period_keeps_its_sender_from_changing_teams(world, phase, ann):
    run, bob = Sending(ann, phase, 1), world.participant(phase, "bob")
    Phase.objects.update(closes_at=timezone.now(), grace_minutes=10)
    assert "is not finished" in ann.join_team_of(bob)
    assert run.patch(0, b"7").status_code == 204
    assert Submission.objects.get().team == ann.team


@pytest.mark.parametrize("rescuer", ["sender", "worker"])
@pytest.mark.parametrize(
    ("chunks", "step"),
    [(2, (upload_chunks, "assembled")), (2, (files, "write")), (1, (evaluations, "queue_new"))],
    ids=["joining", "storing", "accepting an only chunk"],
)
@pytest.mark.commits
def test_crash_after_the_last_byte_still_counts_after_the_deadline(
    world, phase, ann, settings, chunks, step, rescuer
):
    run, settings.LEASE_SECONDS = Sending(ann, phase, chunks), 0
    if chunks == 2:
        run.patch(0, b"0")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Crash):  # noqa: PT012
        patch.setattr(*step, raising(Crash()))
        run.patch(chunks - 1, b"7")
    settings.LEASE_SECONDS = 30
    close(phase)
    Upload.objects.update(expires_at=timezone.now())
    assert reveals.obstacles(Phase.objects.get(), at=timezone.now()) == [BEING_STORED]
    assert said(run.request("DELETE")) == (409, "too-late")
    if rescuer == "sender":
        assert len({answer["Submission-Id"] for answer in at_once(lambda _: run.head(), range(3))}) == 1
    sweep(world)
    assert (world.board(phase), ann.remaining(phase)) == ([(1, "ann", 3)], 4)


def test_storage_fault_after_the_last_byte_loses_nothing(phase, ann):
    run = Sending(ann, phase, 2)
    run.patch(0, b"0")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "write", raising(OSError(28, "No space left on device")))
        assert said(run.patch(1, b"7")) == (503, "no-room-yet")
    assert sent(ann, run.head()["Submission-Id"]) == b"07"


def test_upload_in_one_chunk_is_written_once(phase, ann, monkeypatch):
    names, save = [], default_storage.save
    monkeypatch.setattr(default_storage, "save", lambda name, file: names.append(name) or save(name, file))
    run, sha256 = Sending(ann, phase, 1), hashlib.sha256(b"7").hexdigest()
    id_ = run.patch(0, b"7")["Submission-Id"]
    assert names == [f"{sha256[:2]}/{sha256}"]
    assert (run.head()["Submission-Id"], run.offset(), sent(ann, id_)) == (id_, 1, b"7")


@pytest.mark.commits
def test_only_chunk_that_came_in_time_counts_although_accepting_it_failed(phase, ann):
    run = Sending(ann, phase, 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evaluations, "queue_new", raising(OperationalError("database is locked")))
        assert run.patch(0, b"7").status_code == 503
    close(phase)
    assert (sent(ann, run.head()["Submission-Id"]), ann.remaining(phase)) == (b"7", 4)


def test_only_chunk_that_is_taken_over_leaves_the_same_file_of_the_newer_request(phase, ann):
    run, answers = Sending(ann, phase, 1), []
    stale = run.patch_chunked(0, Body(b"7", lambda: answers.append(run.patch(0, b"7"))))
    assert said(stale) == (409, "wrong-offset")
    assert sent(ann, answers[0]["Submission-Id"]) == b"7"


def test_only_chunk_of_an_upload_that_is_discarded_meanwhile_makes_no_submission(phase, ann):
    run = Sending(ann, phase, 1)
    assert said(run.patch_chunked(0, Body(b"7", lambda: run.request("DELETE")))) == (404, "not-found")
    assert (Submission.objects.count(), ann.remaining(phase)) == (0, 5)


def test_only_chunk_that_came_in_time_counts_and_holds_the_reveal_while_it_is_stored(phase, ann, monkeypatch):
    run, obstacles, save = Sending(ann, phase, 1), [], default_storage.save

    def save_past_the_deadline(*arguments):
        Phase.objects.update(closes_at=timezone.now(), grace_minutes=0)
        obstacles.extend(reveals.obstacles(Phase.objects.get(), at=timezone.now()))
        return save(*arguments)

    monkeypatch.setattr(default_storage, "save", save_past_the_deadline)
    assert "Submission-Id" in run.patch(0, b"7")
    assert obstacles == [BEING_STORED]


def test_shortened_chunk_is_never_submitted(phase, ann):
    run = Sending(ann, phase, 3)
    run.patch(0, b"70")
    default_storage.save(Piece.objects.get().storage_name, io.BytesIO(b"7"))
    assert (run.patch(2, b"0").status_code, Submission.objects.count()) == (500, 0)


@pytest.mark.slow
@pytest.mark.commits
def test_idempotency_key_gives_one_submission_at_once_or_later(phase, ann):
    key = {"Idempotency-Key": "k"}
    answers = at_once(lambda _: Sending(ann, phase, 1, key).patch(0, b"7"), range(3))
    posts = at_once(lambda _: ann.post(phase, 7, **key), range(3))
    close(phase)
    answers.append(Sending(ann, phase, 1, key).patch(0, b"7"))
    assert len({each["Submission-Id"] for each in answers} | {each.json()["id"] for each in posts}) == 1
    assert sorted(each["Submission-Repeat"] for each in answers) == ["false", "true", "true", "true"]
    assert (
        said(Sending(ann, phase, 1, key).patch(0, b"8"))
        == said(create(ann, phase, 2, key))
        == (409, "key-reused")
    )
    assert ann.remaining(phase) == 4


@pytest.mark.slow
@pytest.mark.commits
def test_one_key_with_several_files_at_once_takes_one(phase, ann):
    answers = at_once(lambda number: ann.post(phase, number, **{"Idempotency-Key": "k"}), range(4))
    assert sorted(answer.status_code for answer in answers) == [201, 409, 409, 409]
    assert ann.remaining(phase) == 4


@pytest.mark.slow
@pytest.mark.commits
def test_unfinished_uploads_are_limited_per_team_and_any_member_can_discard_one(world, phase, ann):
    bob, eve = world.participant(phase, "bob"), world.participant(phase, "eve")
    bob.join_team_of(ann)
    answers = at_once(lambda _: create(ann, phase, 2_000), range(7))
    assert sorted(answer.status_code for answer in answers) == [201] * 5 + [429] * 2
    assert said(create(bob, phase, 1)) == (429, "too-many-unfinished")
    assert "ann has sent 0 bytes of run.txt (2 kB)" in bob.page(phase.get_absolute_url())
    form, first = "/challenges/c/tasks/gap/upload/", Upload.objects.first().pk
    assert "no longer exists" in eve.attempt(form, "discard", id=first)
    assert bob.api.head(f"/api/v1/uploads/{first}", headers=TUS).status_code == 404
    bob.do(form, "discard", id=first)
    assert create(bob, phase, 1).status_code == 201


def test_tiny_chunks_are_limited_but_the_rest_can_come_at_once(phase, ann, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_CHUNKS", 1)
    run = Sending(ann, phase, 3)
    run.patch(0, b"7")
    assert said(run.patch(1, b".")) == (413, "too-many-pieces")
    assert "Submission-Id" in run.patch(1, b".5")


def test_abandoned_upload_expires_with_its_chunks_and_a_live_one_stays(world, phase, ann):
    old, live = Sending(ann, phase, 2), Sending(ann, phase, 2)
    old.patch(0, b"7"), live.patch(0, b"7")
    default_storage.save(f"uploads/{old.id.replace('-', '')}/1-without-a-row", io.BytesIO(b"7"))
    Upload.objects.filter(pk=old.id).update(expires_at=timezone.now())
    Arrival.objects.create(phase=phase, received_at=timezone.now() - timedelta(hours=2))
    assert old.head().status_code == 404
    finalize.queue_due_jobs()
    sweep(world)
    assert (stored_pieces(old), len(stored_pieces(live)), str(Upload.objects.get().pk)) == ([], 1, live.id)
    assert not Arrival.objects.exists()
    assert not Job.objects.filter(finished_at=None).exists()


def test_session_uploads_only_with_the_csrf_token(phase, ann):
    browser = Client(enforce_csrf_checks=True, headers=TUS | {"Upload-Length": "1"})
    browser.force_login(ann.user)
    browser.get(phase.get_absolute_url())
    assert browser.post(f"{api(phase)}/uploads").status_code == 401
    token = {"X-CSRFToken": browser.cookies["csrftoken"].value}
    assert browser.post(f"{api(phase)}/uploads", headers=token).status_code == 201


def test_form_adds_its_details_to_the_submission_that_went_ahead(phase, ann):
    run = Sending(ann, phase, 1, method="U-Net")
    assert "has not arrived" in ann.attempt("/challenges/c/tasks/gap/upload/", uploaded=run.id)
    run.patch(0, b"7")
    ann.do(
        "/challenges/c/tasks/gap/upload/",
        uploaded=run.id,
        description="\r\n".join(["Long"] * 1_000),
        method="",
    )
    assert Submission.objects.values_list("method", "description").get() == (
        "U-Net",
        "\n".join(["Long"] * 1_000),
    )


def send_ahead(person, data, name):
    headers = TUS | {"Upload-Length": str(len(data)), "Upload-Metadata": metadata(filename=name)}
    url = person.browser.post("/api/v1/uploads", headers=headers)["Location"]
    for start in range(0, len(data), 50):
        person.browser.patch(
            url, data[start : start + 50], BYTES, headers=TUS | {"Upload-Offset": str(start)}
        )
    return url.rpartition("/")[2]


def test_ground_truth_and_attachments_arrive_in_chunks_for_organizers_only(world, phase, ann):
    olga, otto = world.organizer(phase), world.organizer(phase, "otto")
    assert ann.browser.post("/api/v1/uploads", headers=TUS | {"Upload-Length": "1"}).status_code == 403
    truth = send_ahead(olga, zipped({"references.csv": b"id,value\na,41\nb,41\n"}), "better.zip")
    assert "no such upload" in otto.attempt(truth_page(phase), "upload", uploaded=truth)
    olga.do(truth_page(phase), "upload", uploaded=truth)
    olga.do(
        f"{MANAGE}phases/{phase.pk}/", "attach", title="Scans", uploaded=send_ahead(olga, b"x" * 70, "s.tar")
    )
    world.work()
    ann.submit(phase, 1)
    world.work()
    assert world.board(phase) == [(1, "ann", 40)]
    [listed] = ann.api.get(f"{api(phase)}/attachments").json()["attachments"]
    assert (listed["file"]["name"], ann.api.get(listed["url"]).getvalue()) == ("s.tar", b"x" * 70)


def test_organizers_submission_is_a_test_that_needs_no_window(world, phase):
    olga = world.organizer(phase)
    close(phase)
    run, late = Sending(olga, phase, 1), Sending(olga, phase, 1)
    run.patch(0, b"7")
    assert Submission.objects.values_list("role", "charge").get() == ("test", "free")
    phase.challenge.organizers.clear()
    assert said(late.patch(0, b"8")) == (403, "not-organizer")


def test_organizers_sixth_unfinished_upload_ends_the_oldest(world, phase):
    olga = world.organizer(phase)
    begun = [Sending(olga, phase, 1) for _ in range(6)]
    assert [each.head().status_code for each in begun] == [404] + [200] * 5
