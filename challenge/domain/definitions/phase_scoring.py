"""Make a phase's ground truth and scoring settings match the challenge's imported definition."""

from collections.abc import Mapping

from challenge.domain.blueprints import ChallengeBlueprint, PhaseBlueprint
from challenge.domain.common import audit
from challenge.domain.definitions import plans
from challenge.domain.definitions.edit_session import EditSession
from challenge.domain.errors import Refused
from challenge.domain.protocols import ground_truth_uploads, rescoring, scoring_inputs
from challenge.domain.protocols.scoring_inputs import Planned, ScoringInputs
from challenge.domain.protocols.verifier_settings import SettingsChecker
from challenge.models import Phase


def check_settings_in_advance(blueprint: ChallengeBlueprint) -> SettingsChecker:
    """Validate the old and new scoring settings of a challenge being imported, and return a cache of the
    outcomes.

    This runs scoring plug-ins, which may be slow, so call it before locking any phase.
    """
    checker = SettingsChecker()
    for task in blueprint.tasks:
        checker.check(task.kind, {})
        for planned in task.phases:
            checker.check(task.kind, checker.check(task.kind, planned.settings).with_defaults)
    planned_kinds = {task.slug: task.kind for task in blueprint.tasks}
    phases = Phase.objects.filter(task__challenge__slug=blueprint.slug).select_related("task", "protocol")
    for phase in phases:
        # The import may change the kind first, and then compares the stored settings under the new one.
        kind = planned_kinds.get(phase.task.slug, phase.task.kind)
        checker.check(kind, phase.first_settings)
        versions = (
            scoring_inputs.present(phase),
            scoring_inputs.upcoming(phase),
            scoring_inputs.last_uploaded(phase),
        )
        for version in filter(None, versions):
            for spelling in version.spellings:
                checker.check(version.kind, spelling)
    return checker


def update(
    session: EditSession, phase: Phase, planned: PhaseBlueprint, name: str, *, retry_refused: bool
) -> None:
    """Upload the ground truth and settings from a challenge's definition, unless the phase has them or is
    about to get them.

    If the scoring code has refused the same ground truth and settings before, they are uploaded again only
    with `retry_refused`.
    """
    checker = session.checker
    checked = checker.check(phase.task.kind, planned.settings)
    checked.require_valid()
    inputs_path = planned.algorithm and planned.algorithm.inputs
    wanted = Planned(
        ground_truth=session.content(planned.truth) if planned.truth else None,
        settings=checked.with_defaults,
        algorithm=planned.algorithm,
        inputs=session.content(inputs_path) if inputs_path else None,
    )
    present = scoring_inputs.present(phase)
    upcoming = scoring_inputs.upcoming(phase)
    if upcoming and upcoming.matches(wanted, checker):
        return
    if (phase.protocol or wanted.ground_truth is None) and present.matches(wanted, checker):
        if rescoring.is_changing(phase):
            session.note(
                name, "an earlier change of the phase's ground truth or settings is still in progress."
            )
        return
    failed = scoring_inputs.failed_attempt(phase, wanted, checker)
    if failed and failed.status == failed.Status.REFUSED and not retry_refused:
        problems = " ".join(problem["message"] for problem in failed.problems[:3])
        session.note(name, f"this ground truth and these settings were refused before. {problems}")
    elif wanted.ground_truth or present.file:
        paths = {
            "truth": None if present.has_ground_truth(wanted.ground_truth) else planned.truth,
            "inputs": None if present.has_inputs(wanted.inputs) else inputs_path,
        }
        _upload(session, phase, {key: path for key, path in paths.items() if path}, wanted, present, name)
    elif wanted.inputs:
        raise Refused("no-truth", "Hidden inputs are validated with the ground truth. Give `truth` too.")
    else:
        first = {"first_settings": dict(wanted.settings)}
        if wanted.algorithm:
            first["first_algorithm"] = wanted.algorithm.settings
        audit.save_changes(session.by, "phase.changed", phase, first)
        session.record("change", f"settings of {name}", _describe_changes(session, present, wanted))


def _upload(
    session: EditSession,
    phase: Phase,
    paths: Mapping[str, str],
    wanted: Planned,
    present: ScoringInputs,
    name: str,
) -> None:
    """Queue a phase's imported settings, ground truth and hidden inputs for validation.

    `paths` has the keys "truth" and "inputs" only for those of the two files that change.
    """
    contents = {key: session.use_file(path) for key, path in paths.items()}
    if plans.ground_truth_was_set_on_site(phase):
        session.note(name, "this import replaces ground truth or settings that were set on the site.")
    if phase.protocol and not ground_truth_uploads.has_team_submissions(phase):
        session.note(
            name,
            "if the new ground truth or settings drop cases or change splits, the change takes effect only "
            "when you switch to it on the Ground truth page.",
        )
    is_rescore = ground_truth_uploads.has_team_submissions(phase)
    if is_rescore and ("inputs" in paths or not present.has_algorithm(wanted)):
        session.note(name, "every algorithm runs again on the cases whose inputs, or way of running, change.")
    ground_truth_uploads.upload_ground_truth(
        phase=phase,
        by=session.by,
        content=contents.get("truth"),
        settings=wanted.settings,
        reason=session.reason,
        checker=session.checker,
        algorithm=wanted.algorithm.settings if wanted.algorithm else None,
        inputs=contents.get("inputs"),
    )
    details = [f"{key}: {session.describe_file(path)}" for key, path in paths.items()]
    verb: plans.Verb = "re-score" if is_rescore else "validate"
    session.record(verb, name, details + _describe_changes(session, present, wanted))


def _describe_changes(session: EditSession, present: ScoringInputs, wanted: Planned) -> list[str]:
    before = session.checker.check(present.kind, present.settings).with_defaults
    lines = plans.differences(before, wanted.settings)
    if wanted.algorithm:
        old, new = present.algorithm_section(), wanted.algorithm
        of_runs = plans.differences(old.settings | {"limits": None}, new.settings | {"limits": None})
        lines += [f"algorithm {line}" for line in of_runs]
        of_limits = plans.differences(old.limits.model_dump(), new.limits.model_dump())
        lines += [f"algorithm limit {line}" for line in of_limits]
    return lines
