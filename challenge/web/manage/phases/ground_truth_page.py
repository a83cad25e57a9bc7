"""Render a phase's Ground truth page, with its forms, the state of any validation, and any re-score."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from django import forms
from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils.datastructures import MultiValueDict

from challenge.domain.challenges import checklist
from challenge.domain.common import rubrics
from challenge.domain.jobs import job_queue
from challenge.domain.protocols import ground_truth_uploads, previews, rescoring
from challenge.domain.submissions import stages
from challenge.models import Evaluation, Phase, Protocol, Rescore
from challenge.web.common.actions import page_path
from challenge.web.common.forms import ReasonForm, reason_field
from challenge.web.common.requests import Context
from challenge.web.manage.phases.algorithm_form import AlgorithmForm
from challenge.web.manage.phases.settings_form import SettingsForm
from evaluation import wording
from evaluation.contract import Unavailable
from evaluation.pipeline import kinds, scoring
from evaluation.pipeline.rubric import Rubric


class GroundTruthForm(forms.Form):
    """The form that uploads a phase's ground truth. It asks for a reason once teams have submitted."""

    file = forms.FileField(
        required=False, allow_empty_file=True, help_text="The ground truth, as a zip, a tar or a single file."
    )
    partial = forms.BooleanField(required=False, label="It holds only the files to replace or add")
    folder = forms.CharField(
        max_length=255,
        required=False,
        help_text="The folder within the ground truth that the uploaded files belong in. You need it "
        "only for a new folder, or if several folders have files of the same name.",
    )
    inputs = forms.FileField(
        label="Hidden inputs",
        required=False,
        allow_empty_file=True,
        help_text="What algorithms get for all cases, such as their scans, as a zip or a tar. Name each "
        "file or folder by its case's id. With the profile codabench, give the folders ingestion_program "
        "and input_data instead. It must not hold the ground truth.",
    )
    reason = reason_field(
        "Why you are changing the ground truth. The reason is sent to the teams whose result changes, and "
        "is shown in the leaderboard's history."
    )
    announced = forms.BooleanField(
        required=False, initial=True, label="Say on the leaderboard that a correction is under way"
    )

    def __init__(
        self,
        phase: Phase,
        data: QueryDict | None = None,
        files: MultiValueDict[str, UploadedFile[bytes]] | None = None,
    ) -> None:
        super().__init__(data, files)
        if phase.takes_algorithms:
            self.fields["file"].label = "Ground truth"
        else:
            del self.fields["inputs"]
        if phase.protocol is None:
            del self.fields["partial"], self.fields["folder"]
        if not ground_truth_uploads.has_team_submissions(phase):
            del self.fields["reason"], self.fields["announced"]


class GoBackForm(ReasonForm):
    def __init__(self, data: QueryDict | None) -> None:
        super().__init__(data, "Reason, for the teams", name="back")


@dataclass(frozen=True)
class GroundTruthPage:
    """A phase's Ground truth page, with the template that frames it under Manage or in the admin panel."""

    phase: Phase
    template: str
    extra_context: Mapping[str, object] = field(default_factory=dict)

    def render(self, request: HttpRequest, **refused_forms: forms.BaseForm | None) -> HttpResponse:
        """Render the Ground truth page. A form that is passed in replaces the empty form of that name."""
        context = {
            **self.extra_context,
            **_phase_context(self.phase),
            "upload_form": GroundTruthForm(self.phase),
            "settings_form": SettingsForm(
                None, self.phase, page_url=page_path(request), preset=request.GET.get("settings-preset")
            ),
            "algorithm_form": AlgorithmForm(None, self.phase) if self.phase.takes_algorithms else None,
            "go_back_form": GoBackForm(None),
            **refused_forms,
        }
        return render(request, self.template, context)


def _phase_context(phase: Phase) -> Context:
    # Read in this order, so that a validation that ends meanwhile shows either as running or as finished.
    last_upload = phase.truth_uploads.last()
    rescore = rescoring.under_way(phase)
    phase.refresh_from_db()
    verifier = kinds.load(phase.task.kind)
    context: Context = {
        "challenge": phase.challenge,
        "phase": phase,
        "last_upload": last_upload,
        "job_status": last_upload and job_queue.status_of(last_upload.jobs.all()),
        "validating": last_upload and last_upload.status == last_upload.Status.VALIDATING,
        "rescore": rescore,
        "protocols": phase.protocols.order_by("-created_at"),
        "upload_limit": settings.UPLOAD_LIMIT_BYTES,
        "ground_truth_format": verifier.truth_format,
        "starters": {path.name: path.read_text("utf-8") for path in verifier.truth_starters},
        # These keep their values if the phase has no ground truth yet.
        "rubric": None,
        "version_notice": "",
        "may_keep_old_scores": False,
        "failed": 0,
    }
    if phase.protocol is not None:
        context |= _protocol_context(phase, phase.protocol)
    if rescore is not None:
        context |= _rescore_context(rescore)
    return context


def _protocol_context(phase: Phase, protocol: Protocol) -> Context:
    rubric = rubrics.of(protocol)
    group_sizes = Counter(pair for case in rubric.manifest.cases for pair in case.groups.items())
    return {
        "rubric": rubric,
        "preset": kinds.load(phase.task.kind).presets.get(str(rubric.settings.get("preset"))),
        "notes": _notes(rubric),
        "splits": _describe_splits(rubric),
        "groups": sorted(group_sizes.items()),
        "version_notice": checklist.version_notice(phase),
        "may_keep_old_scores": rescoring.may_keep_old_scores(phase),
        "failed": protocol.evaluations.filter(status=Evaluation.Status.FAILED).count(),
    }


def _notes(rubric: Rubric) -> str:
    """Return what participants are told about a phase's data, or "" if its version of the verifier is not
    installed.
    """
    try:
        verifier, task_settings = scoring.verifier_of(rubric)
    except Unavailable:
        return ""
    return verifier.notes(rubric.manifest, task_settings)


def _rescore_context(rescore: Rescore) -> Context:
    progress = rescoring.progress(rescore)
    return {
        "new_splits": _describe_splits(rubrics.of(rescore.new)),
        "progress": progress,
        "cases_to_run": previews.cases_to_run_again(rescore),
        "obstacles": job_queue.obstacles(stages.jobs_of(rescore.new.evaluations.all())),
        "preview": previews.preview(rescore) if progress.done == progress.total else None,
    }


def _describe_splits(rubric: Rubric) -> list[str]:
    """Describe the size of each split of the ground truth, such as "40 in public"."""
    case_ids = set(rubric.manifest.case_ids)
    descriptions = []
    for split, ids in rubric.splits.items():
        case_count = len(case_ids.intersection(ids))
        references = wording.count(len(ids) - case_count, "reference")
        if not ids:
            descriptions.append("all in one")
        elif case_count == len(ids):
            descriptions.append(f"{case_count:,} in {split}")
        elif case_count:
            descriptions.append(f"{wording.count(case_count, 'case')} and {references} in {split}")
        else:
            descriptions.append(f"{references} in {split}")
    return descriptions
