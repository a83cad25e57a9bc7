"""Derive a generated study's random numbers and DICOM UIDs from a secret seed."""

import hashlib
import json
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class RandomStreams:
    """Independent random streams for one generated study, each derived from the seed and a label.

    The streams are derived by hashing, so no UID or noise in the teams' files reveals the seed or the ground
    truth.
    """

    seed: int
    study: str

    def rng(self, *label: object) -> np.random.Generator:
        """Return a new random generator, which is the same for the same seed, study and label."""
        return np.random.default_rng(self._hash("rng", *label))

    def uid(self, *label: object) -> str:
        """Return a DICOM UID, which is the same for the same seed, study and label."""
        return f"2.25.{self._hash('uid', *label) >> 128}"

    def _hash(self, *label: object) -> int:
        text = json.dumps([self.seed, self.study, *map(str, label)])
        return int.from_bytes(hashlib.sha256(text.encode()).digest())
