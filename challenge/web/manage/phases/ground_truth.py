"""A phase's truth and settings, and re-scoring when they change. The admin panel shows this page too."""

from collections import Counter
from typing import Any
from uuid import UUID

from django.conf import settings
from django.contrib import messages
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from challenge.domain.challenges import checklist
from challenge.domain.common import audit, rubrics
from challenge.domain.jobs import job_queue
from challenge.domain.protocols import ground_truth_uploads, previews, rescoring
from challenge.domain.submissions import evaluations
from challenge.http import downloads
from challenge.models import Challenge, Evaluation, Job, Phase, Protocol, User
from challenge.web.common.requests import go, handled, picked, posted, sent_files, signed_in, unknown_act
from challenge.web.manage.access import for_organizers
from challenge.web.manage.forms import ReasonForm, TruthForm
from challenge.web.manage.phases.phase_page import phase_of
from challenge.web.manage.phases.settings_form import SettingsForm
from evaluation import wording
from evaluation.pipeline import kinds
from evaluation.pipeline.rubric import Rubric


@for_organizers
def truth_page(request: HttpRequest, challenge: Challenge, phase: int) -> HttpResponse:
    return serve_truth_page(request, phase_of(challenge, phase), "manage/phases/ground_truth.html", {})


@require_safe
@for_organizers
def truth_file(request: HttpRequest, challenge: Challenge, protocol: UUID) -> FileResponse:
    found = get_object_or_404(Protocol, phase__task__challenge=challenge, pk=protocol)
    audit.record(signed_in(request), "truth.downloaded", found)
    return downloads.file_response(found.truth, found.truth_name)


def serve_truth_page(
    request: HttpRequest, phase: Phase, template: str, context: dict[str, Any]
) -> HttpResponse:
    user, data = signed_in(request), posted(request, "upload")
    form = TruthForm(data, sent_files(request) if data else None)
    verifier_form = SettingsForm(data, phase.task.kind, ground_truth_uploads.current_settings(phase))
    if phase.protocol is None:
        del form.fields["partial"], form.fields["folder"]
    if not ground_truth_uploads.has_team_submissions(phase):
        del form.fields["reason"], form.fields["announced"]

    def upload(data: dict[str, Any]) -> None:
        ground_truth_uploads.upload_ground_truth(
            phase=phase,
            by=user,
            content=data["file"],
            settings=verifier_form.values(),
            replaces_in=data["folder"] if data.get("partial") else None,
            reason=data.get("reason", ""),
            announced=data.get("announced", True),
        )

    going_back = ReasonForm(posted(request, "back"), "Reason, for the teams", name="back")

    def go_back(data: dict[str, Any]) -> None:
        ground_truth_uploads.go_back(picked(request, phase.protocols.all()), by=user, reason=data["reason"])

    if data:
        if handled(request, verifier_form, lambda _: None) and handled(request, form, upload):
            return go(request, request.path)
    elif going_back.is_bound:
        if handled(request, going_back, go_back):
            return go(request, request.path)
    elif request.method == "POST":
        _act(request, phase, user)
        return go(request, request.path)
    forms = {"form": form, "verifier_form": verifier_form, "going_back": going_back}
    return render(request, template, context | _state(phase) | forms)


def _act(request: HttpRequest, phase: Phase, user: User) -> None:
    match request.POST.get("act"):
        case "stop":
            ground_truth_uploads.cancel_validation(phase, by=user)
        case "retry":
            count = evaluations.retry_failed(phase, Evaluation.objects.all(), by=user)
            messages.success(request, f"Retrying {wording.count(count, 'run')}.")
        case "waive":
            rescoring.waive(picked(request, phase.submissions.all()), by=user)
        case "switch":
            rescoring.switch_as_previewed(
                picked(request, phase.rescores.all()),
                digest=request.POST.get("previewed", ""),
                confirmed=request.POST.getlist("confirmed"),
                by=user,
            )
            messages.success(request, "Switched. The board now shows the new scores.")
        case "cancel":
            rescoring.cancel(picked(request, phase.rescores.all()), by=user)
        case _:
            raise unknown_act()


def _state(phase: Phase) -> dict[str, Any]:
    # In this order, so that a validation which ends meanwhile is seen as still going, or as its outcome.
    last = phase.truth_uploads.last()
    rescore = rescoring.under_way(phase)
    phase.refresh_from_db()
    state: dict[str, Any] = {
        "challenge": phase.challenge,
        "phase": phase,
        "last": last,
        "standing": last and job_queue.status_of(last.jobs.all()),
        "validating": last and last.status == last.Status.VALIDATING,
        "rescore": rescore,
        "protocols": phase.protocols.order_by("-created_at"),
        "upload_limit": settings.UPLOAD_LIMIT_BYTES,
        # These stay so without ground truth, or without a re-score.
        "rubric": None,
        "version_notice": "",
        "may_keep_old_scores": False,
        "failed": 0,
    }
    verifier = kinds.load(phase.task.kind)
    state |= {
        "truth_format": verifier.truth_format,
        "starters": {path.name: path.read_text("utf-8") for path in verifier.truth_starters},
    }
    if phase.protocol is not None:
        rubric = rubrics.of(phase.protocol)
        groups = Counter(pair for case in rubric.manifest.cases for pair in case.groups.items())
        state |= {
            "rubric": rubric,
            "splits": _split_sizes(rubric),
            "groups": sorted(groups.items()),
            "version_notice": checklist.version_notice(phase),
            "may_keep_old_scores": rescoring.may_keep_old_scores(phase),
            "failed": phase.protocol.evaluations.filter(status=Evaluation.Status.FAILED).count(),
        }
    if rescore is not None:
        state["new_splits"] = _split_sizes(rubrics.of(rescore.new))
        state["progress"] = progress = rescoring.progress(rescore)
        state["obstacles"] = job_queue.obstacles(Job.objects.filter(evaluation__protocol=rescore.new))
        state["preview"] = previews.preview(rescore) if progress.done == progress.total else None
    return state


def _split_sizes(rubric: Rubric) -> list[str]:
    cases, sizes = {case.id for case in rubric.manifest.cases}, []
    for split, ids in rubric.splits.items():
        own = len(cases.intersection(ids))
        references = wording.count(len(ids) - own, "reference")
        if own == len(ids):
            sizes.append(f"{own:,} in {split}")
        elif own:
            sizes.append(f"{wording.count(own, 'case')} and {references} in {split}")
        else:
            sizes.append(f"{references} in {split}")
    return sizes
