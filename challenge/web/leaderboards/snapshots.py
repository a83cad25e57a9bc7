"""Show and download a snapshot, which is a permanent copy of a final ranking that papers can cite."""

from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from challenge.domain.access import visibility
from challenge.domain.common.rate_limits import Rate
from challenge.domain.leaderboards import snapshots
from challenge.http import downloads
from challenge.http.limits import rate_limit
from challenge.models import Snapshot


@require_safe
@rate_limit(Rate.ANALYSES)
def snapshot_page(request: HttpRequest, snapshot: UUID) -> HttpResponse:
    found = _visible_snapshot(request, snapshot)
    document = snapshots.document_with_names(found)
    ranked_by = document["method"]["metrics"]
    versions = visibility.snapshots(request.user).filter(phase=found.phase)
    # An older snapshot names no procedure. Its verdicts came from Wilcoxon tests, and are worded differently.
    names_procedure = "procedure" in (document["statistics"] or {})
    challenges = visibility.challenges(request.user)
    context = {
        "snapshot": found,
        "document": document,
        "primary": ranked_by[0],
        "columns": [each for each in document["metrics"] if each["headline"] or each["name"] in ranked_by],
        "part_columns": document.get("part_columns", []),
        "tie_break_labels": document["method"].get("tie_break_labels"),
        "caveats": [each for each in document["metrics"] if each["caveat"]],
        "wilcoxon_verdicts": None if names_procedure else snapshots.WILCOXON_VERDICTS,
        "digest": found.sha256,
        "versions": list(versions.defer("document", "names")),
        "challenge_is_visible": challenges.filter(pk=found.phase.challenge.pk).exists(),
    }
    return render(request, "leaderboards/snapshot.html", context)


@require_safe
@rate_limit(Rate.EXPORTS)
def snapshot_file(request: HttpRequest, snapshot: UUID) -> HttpResponse:
    response = HttpResponse(_visible_snapshot(request, snapshot).document, "application/json")
    return downloads.as_attachment(response, f"snapshot-{snapshot.hex[:8]}.json")


def _visible_snapshot(request: HttpRequest, id_: UUID) -> Snapshot:
    snapshot = get_object_or_404(visibility.snapshots(request.user), pk=id_)
    snapshots.require_not_withdrawn(snapshot)
    return snapshot
