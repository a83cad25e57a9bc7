"""The forms for writing in the forum, and the page that shows one of them by itself.

The domain checks the lengths. No field has `maxlength`, with which a browser silently cuts off a pasted text.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from challenge.domain.common.rate_limits import TooOften
from challenge.domain.errors import OverQuota, Refused
from challenge.domain.forum import limits
from challenge.http import refusals
from challenge.models import Challenge
from challenge.web.common.requests import challenge_context


def _text_field(limit: int, help_text: str, *, rows: int) -> forms.CharField:
    attributes = {"rows": rows, "data-markdown": True, "data-max-characters": limit}
    return forms.CharField(widget=forms.Textarea(attributes), help_text=help_text)


class WritingForm(forms.Form):
    """A form that keeps what was typed when the domain refuses it."""

    refusal: Refused | None = None

    @contextmanager
    def showing_refusal(self) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            self.refusal = refusal
            self.add_error(None, refusal.message)


class TextForm(WritingForm):
    text = _text_field(
        limits.MAX_TEXT_CHARACTERS,
        f"Markdown, with formulas such as $x^2$. Up to {limits.MAX_TEXT_CHARACTERS:,} characters.",
        rows=7,
    )


class TopicForm(TextForm):
    title = forms.CharField(widget=forms.TextInput({"data-max-characters": limits.MAX_TITLE_CHARACTERS}))

    field_order = ["title", "text"]


class AnnouncementForm(TopicForm):
    text = _text_field(limits.MAX_ANNOUNCEMENT_CHARACTERS, "Markdown.", rows=10)


class HideForm(WritingForm):
    reason = forms.CharField(
        widget=forms.Textarea({"rows": 2, "data-max-characters": limits.MAX_REASON_CHARACTERS}),
        help_text="The post's author and the organizers see the reason, and it is kept in the audit log.",
    )


def render_form(
    request: HttpRequest,
    challenge: Challenge,
    template: str,
    form: WritingForm,
    context: Mapping[str, object],
) -> HttpResponse:
    """Show a page that has one form. If a rate limit refused the form, the response's status says so too."""
    response = render(request, template, {**challenge_context(request, challenge), **context, "form": form})
    if isinstance(form.refusal, TooOften | OverQuota):
        response.status_code = refusals.status_of(form.refusal)
    if isinstance(form.refusal, TooOften):
        response["Retry-After"] = form.refusal.seconds
    return response
