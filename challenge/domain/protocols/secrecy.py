"""Refuse ground truth that teams could work out: from a guessable random seed, or from their scores in
another phase.

A test case is *hidden* while teams see no score of it: it is private, or its phase shows teams no scores, and
the final results are not published. Any other case is *shown*. A hidden and a shown case may not have the
same data, which is detected by the digests in `TruthReport.fingerprints`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.db.models import Q

from challenge.domain.common import locks, rubrics
from challenge.domain.errors import Refused
from challenge.models import Challenge, Feedback, Phase, Protocol, Rescore
from evaluation import wording
from evaluation.pipeline.rubric import Rubric
from evaluation.pipeline.splits import ALL, PRIVATE


@dataclass(frozen=True)
class _Use:
    """One case of a phase's ground truth, and whether teams see any score of it."""

    case: str
    identity: str
    fingerprints: frozenset[str]
    hidden: bool


def lock(phase: Phase, rubric: Rubric) -> Phase:
    """Lock a phase, and the whole challenge if its new ground truth must be compared with the other phases'.

    Otherwise two workers could accept the same cases for a public and a private phase at the same moment.
    """
    if rubric.fingerprints:
        locks.lock_challenge(phase.challenge)
    return locks.lock_phase(phase)


def require_secret(phase: Phase, rubric: Rubric) -> None:
    """Refuse a phase's new ground truth if teams could work out any of its new cases.

    Cases that the phase already has are never refused, so that it can always be corrected and re-scored.
    """
    if not (rubric.guessable or rubric.fingerprints):
        return
    if phase.protocol and phase.protocol.truth_sha256 == rubric.truth_sha256:
        return
    present = [rubrics.of(phase.protocol)] if phase.protocol else []
    known = {
        case.id: case.identity for old in present for case in (*old.manifest.cases, *old.manifest.excluded)
    }
    identities = {case.id: case.identity for case in (*rubric.manifest.cases, *rubric.manifest.excluded)}
    for problem in rubric.guessable:
        if problem.case not in known or known[problem.case] != identities[problem.case]:
            raise Refused(problem.code, problem.message)
    if rubric.fingerprints:
        before = [use for old in present for use in _uses(phase, old)]
        _require_unshared(phase, before=before, after=list(_uses(phase, rubric)))


def require_safe_change(stored: Phase, changed: Phase) -> None:
    """Refuse a change of settings that makes a phase's cases private, or public, while another phase shares
    them.
    """
    if (stored.private, stored.feedback) == (changed.private, changed.feedback):
        return
    for protocol in _protocols_in_use(stored):
        if (rubric := rubrics.of(protocol)).fingerprints:
            _require_unshared(changed, before=list(_uses(stored, rubric)), after=list(_uses(changed, rubric)))


def _require_unshared(phase: Phase, *, before: Sequence[_Use], after: Sequence[_Use]) -> None:
    unchanged = {(use.case, use.identity, use.hidden) for use in before}
    new = [use for use in after if (use.case, use.identity, use.hidden) not in unchanged]
    if not new:
        return
    if clashing := _clashes(new, after):
        raise Refused(
            "shared-cases",
            "splits.csv puts cases with the same data into both the public and the private split: "
            f"{_names(clashing)}. Feedback on the public one would give the private one's ground truth "
            "away. Put them into one split.",
        )
    for other in _comparable_phases(phase):
        theirs = [use for protocol in _protocols_in_use(other) for use in _uses(other, rubrics.of(protocol))]
        if clashing := _clashes(new, theirs):
            here, there = ("private", "public") if clashing[0].hidden else ("public", "private")
            alike = [use for use in clashing if use.hidden == clashing[0].hidden]
            raise Refused(
                "shared-cases",
                f"{_names(alike)} would be {here} here, but the same data is {there} in “{other}”. Feedback "
                "in the public phase would give the private phase's ground truth away. Use new data for one "
                "of the two phases.",
            )


def _clashes(ours: Sequence[_Use], theirs: Sequence[_Use]) -> list[_Use]:
    """Find test cases whose secret scores could leak, because the same data is also in a case whose scores
    teams see.

    Return each case in `ours` that forms such a pair, either way round, with a case in `theirs`.
    """
    taken = {(fingerprint, use.hidden) for use in theirs for fingerprint in use.fingerprints}
    return [use for use in ours if any((each, not use.hidden) in taken for each in use.fingerprints)]


def _names(uses: Sequence[_Use]) -> str:
    return wording.listing(use.case for use in uses)


def _uses(phase: Phase, rubric: Rubric) -> Iterator[_Use]:
    split_of = {id_: split for split, ids in rubric.splits.items() for id_ in ids}
    for case in (*rubric.manifest.cases, *rubric.manifest.excluded):
        # An excluded case counts, since a change of settings can bring it back.
        split = ALL if ALL in rubric.splits else split_of.get(case.id)
        if split is None:
            continue
        private = split == PRIVATE or (split == ALL and phase.private)
        hidden = phase.revealed_at is None and (private or phase.feedback == Feedback.NONE)
        # A rubric that an earlier release stored has identities, but no fingerprints.
        fingerprints = {case.identity, *rubric.fingerprints.get(case.id, ())} - {""}
        yield _Use(case.id, case.identity, frozenset(fingerprints), hidden)


def _protocols_in_use(phase: Phase) -> list[Protocol]:
    """Return the versions of a phase's ground truth and settings that are in effect, are pending, or were
    used to score teams before.
    """
    coming = phase.rescores.open().values("new")
    former = phase.rescores.filter(state=Rescore.State.SWITCHED).values("old")
    return list(phase.protocols.filter(Q(pk=phase.protocol_id) | Q(pk__in=coming) | Q(pk__in=former)))


def _comparable_phases(phase: Phase) -> list[Phase]:
    """Return the other phases to search for test cases that duplicate this phase's.

    They have the same type of task, and all of this phase's organizers organize them too. Reporting a
    duplicate in any other phase would reveal which data another challenge uses.
    """
    organizers = list(phase.challenge.organizers.all())
    theirs = Challenge.objects.all() if organizers else Challenge.objects.none()
    for organizer in organizers:
        theirs = theirs.filter(organizers=organizer)
    visible = Q(task__challenge=phase.challenge) | Q(task__challenge__in=theirs)
    others = Phase.objects.filter(visible, task__kind=phase.task.kind).exclude(pk=phase.pk)
    return list(others.select_related("task__challenge"))
