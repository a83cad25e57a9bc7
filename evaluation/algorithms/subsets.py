"""Describe a few of a phase's cases, as if the phase had no others."""

from collections.abc import Sequence

from evaluation.contract import Manifest


class Subsets:
    """Makes the manifests of many small sets of cases, each in a time that does not grow with the phase."""

    def __init__(self, *manifests: Manifest) -> None:
        self._first = manifests[0]
        self._cases = {case.id: case for manifest in manifests for case in manifest.cases}

    def manifest(self, ids: Sequence[str]) -> Manifest:
        listed = {"ids": list(ids)} if self._first.ids else {"cases": [self._cases[id_] for id_ in ids]}
        return self._first.model_copy(update={"excluded": [], **listed})
