"""Compute the feature vectors of the ground truth's images once, and cache them for later submissions."""

import hashlib
import io
import json
from collections.abc import Mapping, Sequence

import numpy as np

from evaluation.contract import BadTruth
from evaluation.intake import Bundle
from evaluation.synthesis.checking import ImageReader
from evaluation.synthesis.features.encoders import Encoders, Features

# The version of how an image becomes features. When that changes, raise it and the verifiers' versions.
_VERSION = 1
_IMAGES_PER_ENTRY = 256  # Small cache entries mean that a killed worker loses little work.


def cached_features(
    truth: Bundle,
    names: Sequence[str],
    encoder_names: Sequence[str],
    digests: Mapping[str, str],
    encoders: Encoders,
) -> Features:
    """Return the features of ground truth images from the cache, and compute those that are not there yet.

    Cache keys depend on the images' contents and the weights, so a corrected ground truth reuses what it can.
    """
    cache = encoders.context.cache
    features = {}
    for start in range(0, len(names), _IMAGES_PER_ENTRY):
        chunk = names[start : start + _IMAGES_PER_ENTRY]
        contents = [digests[name.removeprefix(truth.root)] for name in chunk]
        keys = {encoder: _cache_key(encoders.identities[encoder], contents) for encoder in encoder_names}
        stored = {}
        for encoder, key in keys.items():
            if value := cache.get(key):
                stored[encoder] = value
        if missing := [encoder for encoder in encoder_names if encoder not in stored]:
            encoders.progress.total += len(chunk)
            reader = ImageReader()
            fresh = encoders.stream(truth, chunk, missing, reader)
            if reader.errors:
                raise BadTruth(*reader.problems(dict.fromkeys(chunk)))
            for encoder in missing:
                buffer = io.BytesIO()
                np.save(buffer, fresh[encoder])
                stored[encoder] = cache.put_if_absent(keys[encoder], buffer.getvalue())
        for encoder, value in stored.items():
            rows = np.load(io.BytesIO(value))
            if not start:
                features[encoder] = np.empty((len(names), rows.shape[1]), np.float32)
            features[encoder][start : start + len(chunk)] = rows
    return features


def _cache_key(identity: str, contents: Sequence[str]) -> str:
    return f"features:{hashlib.sha256(json.dumps([_VERSION, identity, contents]).encode()).hexdigest()}"
