"""The page on which organizers read a phase's method papers, reject one, or give a team more time."""

import io
import zipfile
from collections.abc import Iterator, Sequence

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_safe

from challenge.domain.access import visibility
from challenge.domain.common import audit, files
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import NotFound
from challenge.domain.papers import decisions, duties
from challenge.http.downloads import as_attachment
from challenge.http.limits import rate_limit
from challenge.models import Paper, PaperExtension, Phase, Team
from challenge.web.challenges.papers_page import download_name
from challenge.web.common.actions import action, refusal_as_error_of
from challenge.web.common.forms import reason_field
from challenge.web.common.requests import current_user
from challenge.web.manage.access import for_organizers_of_phase
from challenge.web.manage.forms import OrganizerModelForm

_TEAMS_PER_PAGE = 100


class ExtensionForm(OrganizerModelForm):
    team = forms.ModelChoiceField(Team.objects.none())
    reason = reason_field("Why the team gets more time. The reason is sent to the team.")
    field_order = ["team"]

    class Meta:
        model = PaperExtension
        fields = ["closes_at"]

    def __init__(self, data: QueryDict | None, phase: Phase) -> None:
        super().__init__(data, auto_id="extension_%s")
        # A team that has merged into another still needs its paper for a phase that it is ranked in.
        present_or_ranked = Q(dissolved_at=None) | Q(pk__in=phase.submissions.values("team"))
        teams = phase.challenge.teams.filter(present_or_ranked)
        self.fields["team"] = forms.ModelChoiceField(teams.order_by("name"))


class RejectionForm(forms.Form):
    team = forms.ModelChoiceField(Team.objects.none())
    reason = reason_field("The reason is sent to the team, which can send another paper until its deadline.")

    def __init__(self, data: QueryDict | None, phase: Phase) -> None:
        super().__init__(data, auto_id="rejection_%s")
        teams = Team.objects.filter(pk__in=phase.papers.counting().values("team"))
        self.fields["team"] = forms.ModelChoiceField(teams.order_by("name"))


@require_safe
@for_organizers_of_phase
def papers_page(request: HttpRequest, phase: Phase) -> HttpResponse:
    return _render_page(request, phase)


@action
@for_organizers_of_phase
def extend(request: HttpRequest, phase: Phase) -> HttpResponse:
    form = ExtensionForm(request.POST, phase)
    if form.is_valid():
        data = form.cleaned_data
        with refusal_as_error_of(form):
            decisions.extend(
                phase,
                data["team"],
                closes_at=data["closes_at"],
                reason=data["reason"],
                by=current_user(request),
            )
            messages.success(request, f"{data['team']} has more time for its paper, and has been told.")
            return _to_page(phase)
    return _render_page(request, phase, extension_form=form)


@action
@for_organizers_of_phase
def reject(request: HttpRequest, phase: Phase) -> HttpResponse:
    form = RejectionForm(request.POST, phase)
    if form.is_valid():
        data = form.cleaned_data
        with refusal_as_error_of(form):
            decisions.reject(phase, data["team"], reason=data["reason"], by=current_user(request))
            messages.success(
                request, f"The paper of {data['team']} was rejected, and the team has been told."
            )
            return _to_page(phase)
    return _render_page(request, phase, rejection_form=form)


@require_safe
@for_organizers_of_phase
@rate_limit(Rate.REPORTS)
def all_papers_file(request: HttpRequest, phase: Phase) -> HttpResponseBase:
    """Send the papers of a phase as one zip, without those that were rejected."""
    user = current_user(request)
    papers = list(visibility.papers(user).filter(phase=phase, rejected_at=None).order_by("team__name"))
    if not papers:
        raise NotFound("not-found", "This phase has no method paper to download yet.")
    if request.method == "GET":
        audit.record(user, "papers.downloaded", phase, after={"papers": len(papers)})
    response = StreamingHttpResponse(_zipped(papers), "application/zip")
    response["Cache-Control"] = "private, no-cache"
    return as_attachment(response, f"{phase.task.slug}-{phase.slug}-papers.zip")


class _Pipe(io.RawIOBase):
    """A stream that keeps what is written to it only until that is taken."""

    def __init__(self) -> None:
        self._written = bytearray()

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self._written += data
        return len(data)

    def take(self) -> bytes:
        taken, self._written = bytes(self._written), bytearray()
        return taken


def _zipped(papers: Sequence[Paper]) -> Iterator[bytes]:
    """Yield a zip of papers piece by piece, since all of them may not fit in memory."""
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        for paper in papers:
            assert paper.file is not None
            member = zipfile.ZipInfo(download_name(paper), paper.sent_at.timetuple()[:6])
            with files.open_stored(paper.file) as source, archive.open(member, "w") as target:
                while chunk := source.read(1 << 20):
                    target.write(chunk)
                    yield pipe.take()
    yield pipe.take()


def _to_page(phase: Phase) -> HttpResponse:
    return redirect("manage-papers", phase.challenge.slug, phase.pk)


def _render_page(request: HttpRequest, phase: Phase, **refused_forms: forms.BaseForm) -> HttpResponse:
    every = duties.in_phase(phase)
    context = {
        "challenge": phase.challenge,
        "phase": phase,
        "page": Paginator(sorted(every, key=lambda duty: duty.is_met), _TEAMS_PER_PAGE).get_page(
            request.GET.get("page")
        ),
        "sent": sum(duty.is_met for duty in every),
        "lacking": sum(duty.has_entered and not duty.is_met for duty in every),
        "extension_form": ExtensionForm(None, phase),
        "rejection_form": RejectionForm(None, phase),
        **refused_forms,
    }
    return render(request, "manage/phases/papers.html", context)
