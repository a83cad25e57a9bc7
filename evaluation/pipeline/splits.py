"""Read `splits.csv`, which assigns each case of the ground truth to the public or the private split."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain, filterfalse

from evaluation import wording
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle, read_table

ALL, PUBLIC, PRIVATE = "all", "public", "private"


class SplitIds(Mapping[str, frozenset[str]]):
    """The ids of the splits that are being scored. A set may be huge, so it is built only if used."""

    def __init__(self, listed: Mapping[str, Sequence[str]], names: Sequence[str]) -> None:
        """Choose `names` from the splits that are `listed`. The split `all` can always be chosen."""
        self._listed = listed
        self._lists = {name: list(listed.values()) if name == ALL else [listed[name]] for name in names}
        self._sets: dict[str, frozenset[str]] = {}

    def __getitem__(self, name: str) -> frozenset[str]:
        if name not in self._sets:
            self._sets[name] = frozenset().union(*self._lists[name])
        return self._sets[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._lists)

    def __len__(self) -> int:
        return len(self._lists)

    def outside(self, name: str) -> frozenset[str]:
        """Return the ids that only other splits have, whether or not those are being scored."""
        if name == ALL:
            return frozenset()
        others = (ids for other, ids in self._listed.items() if other != name)
        return frozenset(filterfalse(self[name].__contains__, chain.from_iterable(others)))


def read_splits(
    truth: Bundle,
    *,
    families: Sequence[Sequence[str]],
    excluded: Collection[str],
    find: Callable[[str], list[str]],
    declared: Mapping[str, str],
) -> dict[str, list[str]]:
    """Read the ground truth's `splits.csv`, and return the ids in each non-empty split, public or private.

    Without that file, all ids are in the one split `all`. `families` holds the list of test case ids, and
    that of any hidden reference files. The file must assign either all ids of a list or none, which puts the
    whole list in every split. `find` turns the name in a row of the file into ids. `declared` has each case's
    split if the ground truth gives it in another way, such as in a column of its table.
    """
    included = [without(family, excluded) for family in families]
    scored = list(chain.from_iterable(included))
    entry = truth.find("splits.csv")
    if entry is None:
        return _by_split(scored, declared) if declared else {ALL: scored}
    if declared:
        message = (
            f"The ground truth assigns its cases to splits both in {entry.name} and in a column. Keep one."
        )
        raise BadTruth(Problem.error("splits", message, file=entry.name))

    errors: list[str] = []
    split_of: dict[str, str] = {}
    for place, row in read_table(truth, entry.name, columns=("id", "split")):
        row_ids, split = find(row["id"]), row["split"].casefold()
        if not row_ids:
            errors.append(f"{place} names {row['id']!r}, which the ground truth lacks")
        elif split not in (PUBLIC, PRIVATE):
            errors.append(f"{place} has the split {row['split']!r}; write public or private")
        elif moved := [id_ for id_ in row_ids if split_of.setdefault(id_, split) != split]:
            errors.append(f"{place} puts {moved[0]} in a second split. Give each id one split")
    divided = [family for family in included if not split_of.keys().isdisjoint(family)] or included
    missing = [id_ for family in divided for id_ in family if id_ not in split_of]
    if not errors and missing:
        errors.append(f"has no row for {wording.listing(missing)}")
    if not errors and len({frozenset(map(split_of.get, family)) for family in divided}) > 1:
        errors.append("leaves a split with cases but no references, or the reverse. Give each split both")
    if errors:
        raise BadTruth(
            *(Problem.error("splits", f"{entry.name} {error}.", file=entry.name) for error in errors[:50])
        )
    return _by_split(scored, split_of)


def _by_split(scored: Sequence[str], split_of: Mapping[str, str]) -> dict[str, list[str]]:
    """List the ids in each split that has any. An id without a split is in every one."""
    splits = list(map(split_of.get, scored))
    return {
        name: [id_ for id_, split in zip(scored, splits, strict=True) if split is None or split == name]
        for name in (PUBLIC, PRIVATE)
        if name in splits
    }


def without(ids: Sequence[str], excluded: Collection[str]) -> list[str]:
    """List the ids that are not excluded, in their order."""
    return [id_ for id_ in ids if id_ not in excluded] if excluded else list(ids)
