"""The pages on which organizers add, change, reorder and remove the questions of registration."""

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe
from pydantic import ValidationError

from challenge.domain.blueprints import QuestionBlueprint, from_row
from challenge.domain.common import names
from challenge.domain.errors import Refused
from challenge.domain.participants.paperwork import questions
from challenge.models import Challenge, Question
from challenge.web.common.actions import action, refusal_as_error_of
from challenge.web.common.forms import TextareaField
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers


class QuestionForm(forms.Form):
    label = forms.CharField(label="Question", max_length=300)
    help = forms.CharField(label="Explanation (optional)", max_length=500, required=False)
    type = forms.ChoiceField(label="Type of answer", choices=Question.Type.choices)
    choices = TextareaField(
        required=False,
        widget=forms.Textarea({"rows": 4}),
        help_text="Only for “One choice”. Write each choice on a line of its own.",
    )
    required = forms.BooleanField(required=False, help_text="A required tick box must be ticked.")
    not_for_prize = forms.BooleanField(
        label="Ticking it makes the person's team not for a prize",
        required=False,
        help_text="Only for a tick box, such as “I work with an organizer”. The team keeps its rank.",
    )

    def planned(self, slug: str) -> QuestionBlueprint | None:
        """Return the question that a posted form describes. Otherwise leave the errors in the form."""
        if not self.is_valid():
            return None
        choices = list(filter(None, map(names.clean_line, self.cleaned_data["choices"].splitlines())))
        try:
            return QuestionBlueprint.model_validate(self.cleaned_data | {"slug": slug, "choices": choices})
        except ValidationError as error:
            for problem in error.errors():
                field, *_ = problem["loc"] or problem["ctx"]["within"]
                self.add_error(str(field), f"{problem['msg'][0].upper()}{problem['msg'][1:]}.")
        return None


@require_safe
@for_organizers
def questions_page(request: HttpRequest, challenge: Challenge) -> HttpResponse:
    context = {
        "challenge": challenge,
        "questions": questions.asked(challenge).annotate(answered=Count("answers")).order_by("position"),
        "retired": questions.retired(challenge),
    }
    return render(request, "manage/paperwork/questions.html", context)


@for_organizers
def edit(request: HttpRequest, challenge: Challenge, question: str | None = None) -> HttpResponse:
    """Edit a question, or add one if the URL names none."""
    old = questions.find(challenge, question) if question else None
    initial = (
        from_row(QuestionBlueprint, old).model_dump() | {"choices": "\n".join(old.choices)} if old else {}
    )
    form = QuestionForm(request.POST if request.method == "POST" else None, initial=initial)
    if planned := form.planned(question or "new"):
        with refusal_as_error_of(form):
            store = questions.save if old else questions.add
            store(challenge, planned, by=current_user(request))
            if old and questions.changes_meaning(old, planned) and old.answers.exists():
                messages.success(request, "Saved. The answers so far stay with the old wording.")
            else:
                messages.success(request, "Saved.")
            return redirect("manage-questions", challenge.slug)
    context = {
        "challenge": challenge,
        "question": old,
        "answered": old.answers.count() if old else 0,
        "form": form,
    }
    return render(request, "manage/paperwork/question.html", context)


@action
@for_organizers
def move(request: HttpRequest, challenge: Challenge, question: str) -> HttpResponse:
    try:
        place = int(request.POST.get("place", ""))
    except ValueError:
        raise Refused("place", "Give the question's new place as a number.") from None
    questions.move(challenge, question, place, by=current_user(request))
    return redirect("manage-questions", challenge.slug)


@action
@for_organizers
def remove(request: HttpRequest, challenge: Challenge, question: str) -> HttpResponse:
    questions.remove(challenge, question, by=current_user(request))
    messages.success(request, "The question is no longer asked.")
    return redirect("manage-questions", challenge.slug)
