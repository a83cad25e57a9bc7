"""What must hold for any form: it is applied once, and it keeps what was typed when it is refused."""

import copy
import re
from contextlib import contextmanager
from unittest import mock

from django.apps import apps
from django.core import mail
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import Client

from challenge.domain.common import audit
from challenge.domain.errors import Refused
from tests.site.support import forms

PLANTED_REFUSAL = "The site refuses this."
_TEXT_FIELDS = (
    ".//textarea | .//input[@name][not(@type) or @type='text' or @type='email' or @type='url']"
    "[not(@disabled or @class='hidden')]"
)
_VALID = {
    "slug": "typed-slug",
    "url": "",
    "paper_url": "https://example.org/typed-paper",
    "code_url": "https://example.org/typed-code",
    "email": "typed@example.org",
    "contact_email": "typed@example.org",
    "who": "guest",
    "username": "typed",
    "login": "guest",
    "extra_daily": "1",
    "count": "2",
    "choices": "",
    "extra_total": "",
    "accept": "on",
    "wants_mail": None,
    **dict.fromkeys(("password", "oldpassword", "old_password"), "secret"),
    **dict.fromkeys(("password1", "password2", "new_password1", "new_password2"), "a long and odd phrase"),
}
# These take no free text. They keep the value that the page gave them.
_AS_SHOWN = re.compile(r"primary_metric|settings|folder|q|exclude|setting.*|algorithm-.*|.*_at_[01]")
_UNCOUNTED_TABLES = {
    "challenge_tally",
    "challenge_boardentry",
    "django_session",
}  # Rates, and what is derived.


def filled_in(form, file=b"7"):
    """Valid values for the form's fields."""
    typed = {}
    for field in form.element.xpath(".//input[@name][not(@type='hidden')] | .//textarea | .//select"):
        name = field.name
        if field.get("type") == "file":
            typed |= {name: file} if file and name == "file" else {}
        elif name in _VALID:
            typed[name] = _VALID[name]
        elif name == "confirmed" and field.get("type") == "checkbox":
            typed.setdefault(name, []).append(field.get("value"))
        elif field.tag == "select" and "required" in field.attrib and not field.value:
            typed[name] = field.value_options[-1]
        elif field in form.element.xpath(_TEXT_FIELDS) and not _AS_SHOWN.fullmatch(name):
            typed[name] = f"Typed <{name}> & more"
    if form.label == "Give more time":
        typed["closes_at"] = "2101-01-01T00:00:00"
    return typed | ({"username": "guest"} if form.label == "Add an organizer" else {})


def assert_applied_once(browser, form, typed):
    """Send it twice from one page. Returns the first answer, and whether that changed anything."""
    with undone():
        client, before = _copy_of(browser), _all_rows()
        first = _send(client, form, typed)
        after = _all_rows()
        second = _send(client, form, typed)
        assert {first.status_code, second.status_code} <= {200, 404, 409, 503}, (form.action, form.label)
        if first.streaming:  # Each download is one, and is audited as such.
            return first, before != after
        repeated = {table for table, rows in _all_rows().items() if rows != after[table]}
        assert not repeated, f"{form.label} at {form.action} changed {repeated} again"
    return first, before != after


def assert_refusal_keeps_what_was_typed(browser, form, typed):
    """Have it refused for one field's value, and then by the domain, if it is a form that is audited."""
    texts = [field.name for field in form.element.xpath(_TEXT_FIELDS) if typed.get(field.name)]
    if not texts or "formnovalidate" in form.button.attrib:  # Such a button, like Delete, ignores the fields.
        return
    with undone():
        answer = _send(_copy_of(browser), form, typed | {texts[-1]: "No NUL \0 is valid"})
        assert "errorlist" in answer.text, f"{form.label} at {form.action} shows no error beside its field"
        _assert_kept(answer, form, {name: typed[name] for name in texts[:-1]})
    with undone(), mock.patch.object(audit, "record", side_effect=Refused("planted", PLANTED_REFUSAL)) as hit:
        answer = _send(_copy_of(browser), form, typed)
        if hit.called:
            assert PLANTED_REFUSAL in answer.text, (form.action, form.label)
            _assert_kept(answer, form, {name: typed[name] for name in texts})


def _copy_of(browser):
    """A form may log its sender out, which must not reach the next one."""
    client = Client()
    client.cookies = copy.deepcopy(browser.cookies)
    return client


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def _send(client, form, typed):
    files = {"file": SimpleUploadedFile("file.txt", typed["file"])} if "file" in typed else {}
    return form.send(client, typed | files)


def _assert_kept(answer, form, typed):
    again = [each.values() for each in forms.on(answer) if each.label == form.label]
    kept = [{name: values.get(name, [None])[0] for name in typed} for values in again]
    assert typed in kept, f"{form.label} at {form.action} came back with {kept}"
    raw_names = re.findall(r"\b[a-z]+_[a-z_]+: \S+", " ".join(forms.errors(answer)))
    assert raw_names == [], (form.action, form.label)


def _all_rows():
    """Less the time of a submission's last sending: to send its file again is meant to make it the latest."""
    rows = {"mail": len(mail.outbox)}
    for model in apps.get_models(include_auto_created=True):
        if model._meta.db_table not in _UNCOUNTED_TABLES:
            columns = [field.attname for field in model._meta.fields if field.name != "last_sent_at"]
            rows[model._meta.db_table] = list(model._base_manager.order_by("pk").values_list(*columns))
    return rows
