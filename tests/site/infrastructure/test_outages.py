"""What people are told while the database, the storage or the mail server is away, or a disk is full."""

import errno
import re
from contextlib import contextmanager

from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile, TemporaryUploadedFile
from django.db import OperationalError, connection
from django.test import Client

from challenge.domain.common import outages
from challenge.infrastructure.storage import StorageUnavailable
from challenge.models import Submission
from tests.site.accounts.test_accounts import PHRASE, link, logs_in
from tests.site.support.tus import Sending
from tests.site.support.world import api
from tests.support.servers import free_port

JSON = {"Accept": "application/json"}
UPLOAD = "/challenges/c/tasks/gap/upload/"


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def test_outage_gets_its_answer_and_one_warning_wherever_it_strikes(world, monkeypatch, caplog):
    ann = world.participant(phase := world.phase())
    sending, browser = Sending(ann, phase, 1), ann.browser
    browser.raise_request_exception = False

    @contextmanager
    def logged(count, level="WARNING"):
        caplog.clear()
        yield
        lines = [(line.levelname, bool(line.exc_info)) for line in caplog.records]
        assert lines == [(level, level == "ERROR")] * count

    def assert_told(response, status, words, form="json"):
        assert (response.status_code, form in response["Content-Type"]) == (status, True)
        assert (words in response.text, "Retry-After" in response) == (True, status == 503)

    with connection.execute_wrapper(raising(OperationalError("Connection refused"))), logged(7):
        assert_told(Client().get("/"), 503, "cannot use its database", "html")  # In a view.
        assert_told(browser.get("/"), 503, "cannot use its database", "html")  # In looking for the session.
        assert_told(browser.post(UPLOAD, headers=JSON), 503, "no-database")
        assert_told(ann.api.get(f"{api(phase)}/quota"), 503, "no-database")
        assert_told(Client().get("/healthz"), 503, "no-database")
        assert_told(sending.patch(0, b"7"), 503, "no-database")
        assert sending.head()["Tus-Resumable"] == "1.0.0"

    with monkeypatch.context() as patch, logged(2):
        patch.setattr(default_storage, "save", raising(StorageUnavailable("No answer")))
        assert_told(ann.post(phase, 7), 503, "no-storage")
        assert_told(browser.post(UPLOAD, {"file": SimpleUploadedFile("a", b"7")}), 503, "storage", "html")

    guarded = Client(enforce_csrf_checks=True, raise_request_exception=False)
    guarded.force_login(ann.user)
    guarded.cookies["csrftoken"] = "a" * 32
    with monkeypatch.context() as patch, logged(2):
        patch.setattr(TemporaryUploadedFile, "write", raising(OSError(errno.ENOSPC, "No space left")))
        large = {"csrfmiddlewaretoken": "a" * 32, "file": SimpleUploadedFile("a", bytes(3 << 20))}
        assert_told(guarded.post(UPLOAD, large), 507, "too full", "html")  # In the CSRF check.
        assert_told(ann.post(phase, bytes(3 << 20)), 507, "disk-full")

    with monkeypatch.context() as patch, logged(1):
        patch.setattr(outages, "free_bytes", lambda: -1)
        assert_told(ann.post(phase, 7), 507, "disk-full")
        ann.do(UPLOAD, "discard", id=sending.id)

    with monkeypatch.context() as patch, logged(2, "ERROR"):
        patch.setattr(default_storage, "save", raising(ValueError("A bug")))
        assert_told(ann.post(phase, 7), 500, "server-error")
        assert_told(browser.post(UPLOAD, {"file": SimpleUploadedFile("a", b"7")}), 500, "our side", "html")
    assert (Submission.objects.count(), ann.post(phase, 7).status_code) == (0, 201)


def test_account_mail_waits_for_the_mail_server(world, settings, mailoutbox):
    settings.ACCOUNT_EMAIL_VERIFICATION, working = "mandatory", settings.EMAIL_BACKEND
    settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", free_port()
    fields = {"username": "ann", "email": "ann@example.org", "password1": PHRASE, "password2": PHRASE}
    assert Client().post("/accounts/signup/", fields).url == "/accounts/confirm-email/"
    assert Client().post("/accounts/password/reset/", fields).url == "/accounts/password/reset/done/"

    settings.EMAIL_BACKEND = working
    world.work()
    confirm, reset = sorted(mailoutbox, key=link)
    assert re.fullmatch(r"\[Medalist\] [\w ]+", confirm.subject)
    Client().post(link(confirm))
    assert logs_in("ann", PHRASE)
    assert "/password/reset/key/" in link(reset)
