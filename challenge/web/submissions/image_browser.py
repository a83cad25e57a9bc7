"""The image browser's page for one case of a submission, and the images that the page loads."""

import math
from dataclasses import dataclass
from urllib.parse import urlencode
from uuid import UUID

from django.contrib.auth.decorators import login_required
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups, result_sizes, visibility
from challenge.domain.access.visibility import SubmissionView
from challenge.domain.common.rate_limits import Rate
from challenge.domain.errors import NotFound
from challenge.domain.leaderboards import ranking_schemes
from challenge.domain.submissions.images import browsing, cache
from challenge.http.limits import parses_result, rate_limit, spend_on_results
from challenge.models import Submission
from challenge.web.common.requests import challenge_context, current_user
from challenge.web.submissions import image_legend
from evaluation.contract import CaseResult, Metric

# The script numbers a plane by the patient's axis that runs through it.
_PLANES = ((2, "Axial"), (1, "Coronal"), (0, "Sagittal"))
_UNORIENTED_PLANES = ((2, "Axis 3"), (1, "Axis 2"), (0, "Axis 1"))
_LABEL_MAPS = {"prediction": "This submission", "other": "The other submission", "truth": "The ground truth"}


@dataclass(frozen=True)
class _CaseChoice:
    """A case in the list of cases, with its value of the metric that orders the list."""

    id: str
    value: float | None


@require_safe
@login_required
@rate_limit(Rate.RESULTS)
@parses_result("submission")
def browser_page(request: HttpRequest, submission: UUID) -> HttpResponse:
    """Show the case that `?case=` names, or else the worst. `?with=` names a submission to compare with."""
    user = current_user(request)
    found = lookups.submission(user, submission)
    view = visibility.submission_with_result(user, found, request.GET.get("split"))
    cases = {case.id: case for case in browsing.cases_of(user, view)}
    offer = browsing.offer_of(found.phase, view.evaluation.protocol)
    if offer is None or not cases:
        raise NotFound("not-found", "This submission has no images that you can browse.")
    metric = _ordering_metric(view, list(cases.values()))
    choices = _worst_first(list(cases.values()), metric)
    ids = [choice.id for choice in choices]
    case = cases.get(request.GET.get("case") or ids[0])
    if case is None:
        raise NotFound("not-found", "This submission has no such case that you can browse.")
    other, other_case = _compared(request, view, case.id)

    images = visibility.visible_images(user, found.phase, view.evaluation)
    urls = {str(layer): _image_url(found, layer, case.id) for layer in images.layers}
    if other:
        urls["other"] = _image_url(other, "prediction", case.id)
    grid, place = offer.grids[case.id], ids.index(case.id)
    is_oriented = grid.affine is not None and not grid.is_2d
    metrics = view.evaluation.protocol.metrics
    legend = image_legend.build(offer.legend, metrics, case, other_case, request.GET.get("metric"))
    context = challenge_context(request, found.phase.challenge) | {
        "view": view,
        "split": view.require_result().provenance.split,
        "phase": found.phase,
        "case": case,
        "choices": choices,
        "ordered_by": metric,
        "place": place + 1,
        "previous": ids[place - 1] if place else None,
        "next": ids[place + 1] if place + 1 < len(ids) else None,
        "metrics": [each for each in metrics if each.name in case.metrics],
        "other": other,
        "other_case": other_case,
        "comparable": list(dict.fromkeys([*browsing.comparable(user, view), *filter(None, [other])])),
        "layers": list(urls),
        "awaits_agreement": bool(images.after_agreement),
        "legend": legend,
        "is_2d": grid.is_2d,
        "is_oriented": is_oriented,
        "planes": _PLANES if is_oriented else _UNORIENTED_PLANES,
        "label_maps": [(layer, name) for layer, name in _LABEL_MAPS.items() if layer in urls],
        "script_data": {
            "urls": urls,
            "is2d": grid.is_2d,
            "isOriented": is_oriented,
            "labels": legend.labels,
            "ignored": offer.legend.ignored,
            "parts": [row.labels for row in legend.rows],
        },
    }
    return render(request, "submissions/image_browser/page.html", context)


@require_safe
@login_required
@rate_limit(Rate.DOWNLOADS)
@never_cache  # Hidden data must not stay on the disk of a shared computer, or in a proxy.
def case_image(request: HttpRequest, submission: UUID, layer: str) -> HttpResponseBase:
    """Send an image of the case that `?case=` names, or answer 202 while a worker prepares it."""
    user = current_user(request)
    image = browsing.open_image(
        user, lookups.submission(user, submission), request.GET.get("case", ""), layer
    )
    if isinstance(image, cache.Waiting):
        return JsonResponse({"code": "being-prepared", "message": image.message}, status=202)
    return FileResponse(
        image, as_attachment=True, filename=f"{layer}.nii.gz", content_type="application/octet-stream"
    )


def _image_url(submission: Submission, layer: str, case: str) -> str:
    return f"{reverse('case-image', args=[submission.pk, layer])}?{urlencode({'case': case})}"


def _ordering_metric(view: SubmissionView, cases: list[CaseResult]) -> Metric | None:
    """Choose the metric that orders the cases: the ranking's, or else the first that the reader sees."""
    protocol = view.evaluation.protocol
    primary = ranking_schemes.primary_metric(view.submission.phase, protocol)
    visible = (each for each in protocol.metrics if any(each.name in case.metrics for case in cases))
    return min(visible, key=lambda each: each.name != primary.source, default=None)


def _worst_first(cases: list[CaseResult], metric: Metric | None) -> list[_CaseChoice]:
    choices = [_CaseChoice(case.id, case.metrics.get(metric.name) if metric else None) for case in cases]
    sign = 1 if metric is None or metric.higher_is_better else -1
    return sorted(choices, key=lambda choice: math.inf if choice.value is None else sign * choice.value)


def _compared(
    request: HttpRequest, view: SubmissionView, case: str
) -> tuple[Submission, CaseResult] | tuple[None, None]:
    """Find the submission that `?with=` names, and its scores on a case."""
    if not request.GET.get("with"):
        return None, None
    user, split = current_user(request), view.require_result().provenance.split
    other = lookups.submission(user, request.GET["with"])
    if other.phase_id == view.submission.phase_id:
        spend_on_results(request, Rate.READ_KILOBYTES, result_sizes.of_submission(user, other, split))
        other_view = visibility.submission_with_result(user, other, split)
        result = other_view.result
        if result and result.valid and other_view.evaluation.protocol == view.evaluation.protocol:
            return other, next(each for each in result.cases if each.id == case)
    raise NotFound("not-found", "Only submissions that were scored in the same phase can be compared.")
