"""The page on which a team sends its method papers, and the download of one paper."""

from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.utils.datastructures import MultiValueDict
from django.utils.text import slugify
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups, visibility
from challenge.domain.common import audit, phases
from challenge.domain.common.rate_limits import Rate
from challenge.domain.papers import duties, pdf_files, reminders, sending
from challenge.domain.papers.duties import Duty
from challenge.domain.participants import teams
from challenge.http import downloads
from challenge.http.limits import Body, rate_limit, size_limit
from challenge.models import Challenge, Paper
from challenge.web.common.actions import action, refusal_as_error_of
from challenge.web.common.requests import challenge_context, current_user
from evaluation import wording


class MissingPaper(NamedTuple):
    """A warning that a team lacks a required paper, for the pages that its members visit most."""

    duty: Duty
    advice: str
    can_send: bool


class PaperForm(forms.Form):
    file = forms.FileField(
        label="Your paper",
        allow_empty_file=True,
        # picture-input.js uses the limit to refuse a large file before it is sent.
        widget=forms.FileInput({"accept": ".pdf,application/pdf", "data-max-bytes": pdf_files.MAX_BYTES}),
        help_text=f"A PDF of up to {wording.size(pdf_files.MAX_BYTES)}, without a password or scripts.",
    )

    def __init__(
        self,
        offered: Sequence[Duty],
        data: QueryDict | None = None,
        files: MultiValueDict[str, UploadedFile[bytes]] | None = None,
    ) -> None:
        super().__init__(data, files)
        # A sent paper is replaced only on purpose, unless there is nothing else to choose.
        ticked = [duty for duty in offered if not duty.is_met or len(offered) == 1]
        self.fields["phases"] = _PhasesField(
            label="It is for",
            choices=[(duty.key, _label(duty)) for duty in offered],
            initial=[duty.key for duty in ticked],
            widget=forms.CheckboxSelectMultiple,
            required=False,
        )


class _PhasesField(forms.MultipleChoiceField):
    def valid_value(self, value: str) -> bool:
        return True  # `sending.send` checks it, and can say that a deadline has just passed.


def _label(duty: Duty) -> str:
    label = f"{duty.phase_name}, as {duty.team.name}" if duty.team.dissolved_at else duty.phase_name
    return f"{label} (replaces {duty.paper.filename})" if duty.paper and duty.paper.filename else label


@require_safe
@login_required
def papers_page(request: HttpRequest, challenge: str) -> HttpResponse:
    return _render_page(request, _joined(request, challenge))


@action
@login_required
@rate_limit(Rate.PAPERS)
@size_limit(Body.PAPER)
def send(request: HttpRequest, challenge: str) -> HttpResponse:
    found, user = _joined(request, challenge), current_user(request)
    form = PaperForm(_open(duties.of_user(user, found)), request.POST, request.FILES)
    if form.is_valid():
        with refusal_as_error_of(form):
            data = form.cleaned_data
            pdf = sending.send(found, data["file"], keys=data["phases"], by=user)
            messages.success(request, f"Your paper of {wording.count(pdf.pages, 'page')} has arrived.")
            if pdf.removed:
                removed = wording.listing(pdf.removed)
                messages.info(request, f"For its readers' safety, these were removed from it: {removed}.")
            return redirect("papers", challenge)
    return _render_page(request, found, form)


@require_safe
@login_required
@rate_limit(Rate.DOWNLOADS)
def paper_file(request: HttpRequest, paper: UUID) -> HttpResponseBase:
    user = current_user(request)
    found = get_object_or_404(visibility.papers(user), pk=paper)
    assert found.file is not None
    if request.method == "GET" and visibility.organizes(user, found.phase.challenge):
        audit.record(user, "paper.downloaded", found)
    return downloads.file_response(found.file, download_name(found))


def download_name(paper: Paper) -> str:
    """Name a paper's file after its team. The name that it was sent with could make a computer run it."""
    return f"{slugify(paper.team.name, allow_unicode=True)[:50] or 'team'}-{paper.team_id.hex[:8]}.pdf"


def missing_papers(own: Sequence[Duty], *, only_entered: bool = False) -> list[MissingPaper]:
    """Return the warnings for those duties that cost a team its rank, or will if it enters the phase.

    With `only_entered`, leave out the phases that it has not entered, of which a challenge may have dozens.
    """
    now = timezone.now()
    return [
        MissingPaper(duty, reminders.what_to_do(duty, at=now), duty.is_open(now))
        for duty in own
        if duty.costs_rank
        and (duty.has_entered or not (only_entered or phases.has_closed(duty.phase, at=now)))
    ]


def _joined(request: HttpRequest, slug: str) -> Challenge:
    """Return a challenge in which the user has a team, or still acts for one that has merged."""
    challenge = lookups.challenge(request.user, slug)
    if not challenge.teams.filter(last_member=current_user(request)).exists():
        teams.require_team(request.user, challenge)
    return challenge


def _open(own: Sequence[Duty]) -> list[Duty]:
    now = timezone.now()
    return [duty for duty in own if duty.is_open(now)]


def _render_page(
    request: HttpRequest, challenge: Challenge, refused_form: PaperForm | None = None
) -> HttpResponse:
    own = duties.of_user(current_user(request), challenge)
    offered = _open(own)
    context = challenge_context(request, challenge) | {
        "duties": own,
        "missing_papers": missing_papers(own, only_entered=True),
        "can_send": bool(offered),
        "form": refused_form or PaperForm(offered),
    }
    return render(request, "challenges/papers.html", context)
