"""Prepare what a submission's page shows of its result: the summary, the weak spots and the details."""

from collections.abc import Sequence
from functools import partial

from django.core.paginator import Paginator
from django.http import HttpRequest
from django.template import engines
from django.template.loader import render_to_string

from challenge.domain.access import flags, visibility
from challenge.domain.access.visibility import Leaderboard, SubmissionView
from challenge.domain.analysis import comparisons, submission_summary, weak_spots
from challenge.domain.leaderboards import ranking_schemes
from challenge.domain.leaderboards.ranking_schemes import RankingScheme
from challenge.domain.submissions import result_downloads
from challenge.models import User
from challenge.web.common import metric_columns
from challenge.web.common.requests import Context, current_user
from challenge.web.submissions import case_selection, image_links, result_charts, result_tables
from challenge.web.submissions.case_selection import CaseSelection
from challenge.web.submissions.pictures import Pictures
from evaluation import wording
from evaluation.contract import CaseResult, Verifier
from evaluation.pipeline import kinds
from evaluation.pipeline.pooled_values import pooled_metrics

_FLAGS_PER_PAGE = 24


def of(request: HttpRequest, view: SubmissionView, pictures: Pictures) -> Context:
    """Return the template variables for the page of a submission whose result the reader may see."""
    result = view.require_result()
    result_downloads.record_result(current_user(request), view)
    scheme = ranking_schemes.of(view.submission.phase, view.evaluation.protocol)
    return {
        **_summary_context(current_user(request), view, scheme),
        **_weak_spots_context(view, scheme),
        **_flags_context(request, view),
        **_cases_context(request, view, pictures),
        "part_table": result_tables.part_table(result, view.evaluation.protocol.metrics),
        "figures": result_charts.figures(result),
        "matrices": result_charts.matrices(result),
    }


def _summary_context(user: User, view: SubmissionView, scheme: RankingScheme) -> Context:
    metrics = view.evaluation.protocol.metrics
    leaderboard = visibility.leaderboard_for(
        user, view.submission.phase, view.require_result().provenance.split
    )
    placement = submission_summary.placement(view, leaderboard)
    progress = submission_summary.progress(user, view, scheme.primary)
    ranking_names = [metric.name for metric in scheme.metrics]
    main_metrics = metric_columns.shown_metrics(metrics, *ranking_names)
    return {
        "primary": scheme.primary,
        "beside_score": [each for each in main_metrics if each != scheme.primary and not each.caveat],
        "other_metrics": [each for each in metrics if each not in main_metrics and not each.caveat],
        "caveats": [each for each in metrics if each.caveat],
        "leaderboard": leaderboard,
        "placement": placement,
        "awaits_rank": bool(placement and placement.row and leaderboard.rows.pending),
        "progress": progress,
        "change_text": wording.change(progress.change.difference) if progress and progress.change else "",
        # The template calls this only if it could show the link, which saves several queries otherwise.
        "may_compare": partial(_may_compare, user, view, leaderboard),
    }


def _may_compare(user: User, view: SubmissionView, leaderboard: Leaderboard) -> bool:
    """Return whether the comparison page can compare a scored submission with another one."""
    if not view.require_result().cases and not pooled_metrics(view.evaluation.protocol.metrics):
        return False
    return comparisons.is_possible(user, leaderboard, view.submission.pk)


def _weak_spots_context(view: SubmissionView, scheme: RankingScheme) -> Context:
    arguments = (view.require_result(), scheme.metrics, view.evaluation.protocol.metrics)
    cases = weak_spots.worst_cases(view.case_list, *arguments[1:]) if view.case_list else None
    found = {
        "Parts": weak_spots.worst_parts(*arguments),
        "Subgroups": weak_spots.worst_subgroups(*arguments),
        "Cases": cases,
    }
    return {
        "weak_spots": {title: spots for title, spots in found.items() if spots},
        "worst_cases_first": cases
        and case_selection.worst_first(f"metrics.{cases.metric.name}", cases.metric),
    }


def _flags_context(request: HttpRequest, view: SubmissionView) -> Context:
    page = Paginator(view.require_result().flags, _FLAGS_PER_PAGE).get_page(request.GET.get("flags"))
    listed = []
    for flag in page:
        sides = [(wording.picture_caption(key), name) for key, name in flag.pictures.items()]
        listed.append((flag, flags.is_cleared(flag, view.submission), sides))
    return {"flag_page": page, "flags": listed, "open_flags": flags.count_open(view)}


def _cases_context(request: HttpRequest, view: SubmissionView, pictures: Pictures) -> Context:
    """Return the template variables for one page of the cases, and the HTML of the task kind's own panel."""
    result = view.require_result()
    metrics = view.evaluation.protocol.metrics
    verifier = kinds.load_if_installed(result.kind) or Verifier
    table = result_tables.CaseTable(view.case_list, metrics, request.GET.get("metric"))
    selection = CaseSelection(request.GET.get("q", "").strip(), request.GET.get("sort", ""), table.shown)
    selected: Sequence[CaseResult] = selection.apply(view.case_list) if view.case_list else []
    cases = Paginator(selected, verifier.cases_per_page).get_page(request.GET.get("page"))
    # A panel describes the outputs, so it would mislead a team that gets only its scores.
    has_panel = not (
        view.awaits_agreement or visibility.hides_outputs(current_user(request), view.evaluation)
    )
    panel_shows = verifier.panel_shows if has_panel else ()
    shows_table = bool(table.metrics) and "cases" not in panel_shows
    shared: Context = {
        "result": result,
        "metrics": metrics,
        "cases": cases,
        "selection": selection,
        "pictures": pictures,
        "image_links": image_links.by_case(current_user(request), view),
    }
    search_form = ""
    if len(result.cases) > 1:
        options = selection.options([each for each in table.metrics if not each.own_board], table.parts)
        form_context = {"sort_options": options, "max_search_length": case_selection.MAX_SEARCH_LENGTH}
        search_form = render_to_string(
            "submissions/partials/case_search.html", shared | form_context, request
        )
    panel = ""
    if has_panel and verifier.panel is not None:
        panel_context = {
            "reveals": bool(view.case_list and view.case_list.reveals),
            "shades": {case.id: table.shades(case) for case in cases},
            "case_search": "" if shows_table else search_form,  # A page has the form only once.
        }
        template = engines["django"].from_string(verifier.panel.read_text("utf-8"))
        panel = template.render(shared | panel_context, request)
    return shared | {
        "case_table": table if shows_table else None,
        "case_rows": [table.row(case) for case in cases] if shows_table else [],
        "case_search": search_form,
        "panel": panel,
        "panel_shows": panel_shows,
    }
