"""Reads `splits.csv`, which puts each id of a truth in the public or the private split."""

from collections.abc import Callable, Collection

from evaluation import wording
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle, read_table

ALL, PUBLIC, PRIVATE = "all", "public", "private"


def read_splits(
    truth: Bundle, *, ids: Collection[str], excluded: Collection[str], find: Callable[[str], list[str]]
) -> dict[str, list[str]]:
    """The ids of each split that has any. `find` turns what a row says into those of `ids` that it names."""
    scored = [id_ for id_ in ids if id_ not in excluded]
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
    if not faults and (missing := [id_ for id_ in scored if id_ not in split_of]):
        faults.append(f"has no row for {wording.listing(missing)}")
    if faults:
        raise BadTruth(*(Problem.error("splits", f"{entry.name} {f}.", file=entry.name) for f in faults[:50]))
    splits = {name: [id_ for id_ in scored if split_of[id_] == name] for name in (PUBLIC, PRIVATE)}
    return {name: members for name, members in splits.items() if members}
