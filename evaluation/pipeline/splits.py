"""Reads `splits.csv`, which puts each id of a truth in the public or the private split."""

from collections.abc import Callable, Collection, Sequence

from evaluation import wording
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle, read_table

ALL, PUBLIC, PRIVATE = "all", "public", "private"


def read_splits(
    truth: Bundle,
    *,
    families: Sequence[Sequence[str]],
    excluded: Collection[str],
    find: Callable[[str], list[str]],
) -> dict[str, list[str]]:
    """The ids of each split that has any. `find` turns what a row says into the ids that it names.

    A family of ids, such as the references, is split whole, or else is in every split.
    """
    kept = [[id_ for id_ in family if id_ not in excluded] for family in families]
    scored = [id_ for family in kept for id_ in family]
    entry = truth.find("splits.csv")
    if entry is None:
        return {ALL: scored}

    faults: list[str] = []
    split_of: dict[str, str] = {}
    for place, row in read_table(truth, entry.name, columns=("id", "split")):
        named, split = find(row["id"]), row["split"].casefold()
        if not named:
            faults.append(f"{place} names {row['id']!r}, which the truth lacks")
        elif split not in (PUBLIC, PRIVATE):
            faults.append(f"{place} has the split {row['split']!r}; write public or private")
        elif moved := [id_ for id_ in named if split_of.setdefault(id_, split) != split]:
            faults.append(f"{place} puts {moved[0]} in a second split")
    divided = [family for family in kept if not split_of.keys().isdisjoint(family)] or kept
    if not faults and (missing := [id_ for family in divided for id_ in family if id_ not in split_of]):
        faults.append(f"has no row for {wording.listing(missing)}")
    if not faults and len({frozenset(map(split_of.get, family)) for family in divided}) > 1:
        faults.append("leaves a split with cases but no references, or the reverse")
    if faults:
        raise BadTruth(*(Problem.error("splits", f"{entry.name} {f}.", file=entry.name) for f in faults[:50]))
    names = [name for name in (PUBLIC, PRIVATE) if any(split_of.get(id_) == name for id_ in scored)]
    return {name: [id_ for id_ in scored if split_of.get(id_, name) == name] for name in names}
