"""The features of a truth's images, which are computed once and kept in the cache."""

import hashlib
import io
import json
from collections.abc import Mapping, Sequence

import numpy as np

from evaluation.contract import BadTruth
from evaluation.intake import Bundle
from evaluation.synthesis.checking import Findings
from evaluation.synthesis.features.encoders import Encoders, Features

_VERSION = 1  # Of how an image becomes features. Raise it with the verifiers' when that changes.
_CHUNK = 256  # Images to an entry, so that a killed worker loses little, and no entry is large.


def kept_features(
    truth: Bundle, names: Sequence[str], wanted: Sequence[str], digests: Mapping[str, str], encoders: Encoders
) -> Features:
    """Entries are keyed by the images' contents and the weights, so a corrected truth shares those it can."""
    cache, features = encoders.context.cache, {}
    for start in range(0, len(names), _CHUNK):
        chunk = names[start : start + _CHUNK]
        contents = [digests[name.removeprefix(truth.root)] for name in chunk]
        keys = {encoder: _key(encoders.identities[encoder], contents) for encoder in wanted}
        stored = {encoder: value for encoder, key in keys.items() if (value := cache.get(key))}
        if lacking := [encoder for encoder in wanted if encoder not in stored]:
            encoders.progress.total += len(chunk)
            fresh = encoders.stream(truth, chunk, lacking, findings := Findings())
            if findings.errors:
                raise BadTruth(*findings.problems(dict.fromkeys(chunk)))
            for encoder in lacking:
                np.save(buffer := io.BytesIO(), fresh[encoder])
                stored[encoder] = cache.put_if_absent(keys[encoder], buffer.getvalue())
        for encoder, value in stored.items():
            rows = np.load(io.BytesIO(value))
            if not start:
                features[encoder] = np.empty((len(names), rows.shape[1]), np.float32)
            features[encoder][start : start + len(chunk)] = rows
    return features


def _key(identity: str, contents: Sequence[str]) -> str:
    return f"features:{hashlib.sha256(json.dumps([_VERSION, identity, contents]).encode()).hexdigest()}"
