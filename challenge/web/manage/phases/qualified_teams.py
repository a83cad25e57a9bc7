"""The page on which organizers choose the teams of a phase that is only for qualified teams."""

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.challenges import qualifying
from challenge.models import Phase, Team
from challenge.web.common.actions import action, refusal_as_error_of
from challenge.web.common.forms import reason_field
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers_of_phase
from evaluation import wording


class QualifyForm(forms.Form):
    def __init__(self, data: QueryDict | None, phase: Phase) -> None:
        super().__init__(data, auto_id="qualify_%s")
        others = phase.challenge.teams.filter(dissolved_at=None).exclude(qualifications__phase=phase)
        self.fields["team"] = forms.ModelChoiceField(others.order_by("name"))


class _PhaseField(forms.ModelChoiceField[Phase]):
    def label_from_instance(self, obj: Phase) -> str:
        return f"{obj.task.title}, {obj.title}"


class QualifyBestForm(forms.Form):
    count = forms.IntegerField(label="Down to rank", min_value=1, max_value=100_000)

    def __init__(self, data: QueryDict | None, phase: Phase) -> None:
        super().__init__(data, auto_id="best_%s")
        others = Phase.objects.filter(task__challenge=phase.challenge).exclude(pk=phase.pk)
        self.fields["source"] = _PhaseField(
            others.exclude(protocol=None).select_related("task"),
            label="On the leaderboard of",
            help_text="The ranks are those that everyone sees. Private scores count only after the reveal.",
        )


class WithdrawQualificationForm(forms.Form):
    team = forms.ModelChoiceField(Team.objects.none())
    reason = reason_field("The reason is sent to the team. Submissions that it has already made still count.")

    def __init__(self, data: QueryDict | None, phase: Phase) -> None:
        super().__init__(data, auto_id="withdrawal_%s")
        self.fields["team"] = forms.ModelChoiceField(_qualified(phase))


@require_safe
@for_organizers_of_phase
def qualified_teams_page(request: HttpRequest, phase: Phase) -> HttpResponse:
    return _render_page(request, phase)


@action
@for_organizers_of_phase
def qualify(request: HttpRequest, phase: Phase) -> HttpResponse:
    form = QualifyForm(request.POST, phase)
    if form.is_valid():
        with refusal_as_error_of(form):
            qualifying.qualify(phase, form.cleaned_data["team"], by=current_user(request))
            return _to_page(phase)
    return _render_page(request, phase, qualify_form=form)


@action
@for_organizers_of_phase
def qualify_best(request: HttpRequest, phase: Phase) -> HttpResponse:
    """Qualify the best teams of another phase."""
    form = QualifyBestForm(request.POST, phase)
    if form.is_valid():
        with refusal_as_error_of(form):
            added = qualifying.qualify_best(phase, by=current_user(request), **form.cleaned_data)
            messages.success(request, f"You have qualified {wording.count(len(added), 'more team')}.")
            return _to_page(phase)
    return _render_page(request, phase, best_form=form)


@action
@for_organizers_of_phase
def withdraw(request: HttpRequest, phase: Phase) -> HttpResponse:
    form = WithdrawQualificationForm(request.POST, phase)
    if form.is_valid():
        with refusal_as_error_of(form):
            qualifying.withdraw(phase, by=current_user(request), **form.cleaned_data)
            return _to_page(phase)
    return _render_page(request, phase, withdrawal_form=form)


def _qualified(phase: Phase) -> QuerySet[Team]:
    return Team.objects.filter(qualifications__phase=phase, dissolved_at=None).order_by("name")


def _to_page(phase: Phase) -> HttpResponse:
    return redirect("manage-qualified", phase.challenge.slug, phase.pk)


def _render_page(request: HttpRequest, phase: Phase, **refused_forms: forms.BaseForm) -> HttpResponse:
    context = {
        "challenge": phase.challenge,
        "phase": phase,
        "teams": _qualified(phase),
        "qualify_form": QualifyForm(None, phase),
        "best_form": QualifyBestForm(None, phase),
        "withdrawal_form": WithdrawQualificationForm(None, phase),
        **refused_forms,
    }
    return render(request, "manage/phases/qualified_teams.html", context)
