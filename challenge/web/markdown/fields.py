"""Prepare a form's Markdown fields for the editor, and report what a saved text cannot show."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest

from challenge.domain.blueprints import MARKDOWN_FIELDS
from challenge.models import Challenge
from challenge.web.markdown import rendering

_HINT = r"Write a formula as $x^2$, or between $$ to set it on a line of its own."
_MAX_WARNINGS = 5


def mark(form: forms.BaseForm) -> None:
    """Mark a form's Markdown fields, to which markdown-editor.js adds a preview and a button for pictures."""
    for name in form.fields.keys() & MARKDOWN_FIELDS:
        field = form.fields[name]
        field.widget.attrs["data-markdown"] = True
        field.help_text = f"{field.help_text} {_HINT}"


def warn_of_problems(request: HttpRequest, form: forms.BaseForm, challenge: Challenge) -> None:
    """Tell the organizer about the pictures and formulas in a valid form's texts that are not shown."""
    texts = (form.cleaned_data[name] for name in MARKDOWN_FIELDS if name in form.cleaned_data)
    problems = [problem for text in texts for problem in rendering.render(text, challenge).problems]
    for problem in problems[:_MAX_WARNINGS]:
        messages.warning(request, problem)
