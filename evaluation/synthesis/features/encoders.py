"""Keeps a worker's networks loaded, and streams images through them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from evaluation.contract import Context, Unavailable
from evaluation.intake import Bundle
from evaluation.intake.imaging.images import Decoded
from evaluation.runtime import devices
from evaluation.runtime.local_context import whole_number
from evaluation.synthesis.checking import Findings
from evaluation.synthesis.copy_detection import shortlist
from evaluation.synthesis.features import networks, weights
from evaluation.synthesis.settings import DINOV2, INCEPTION, ImageSettings
from evaluation.synthesis.threads import Progress, in_order

SIGNATURE = "signature"
Features = dict[str, NDArray[np.float32]]  # By encoder, with a row for each image.

_LOADERS: dict[str, Callable[..., networks.Network]] = {
    INCEPTION: networks.Inception,
    DINOV2: networks.DinoV2,
}


class Encoder(Protocol):
    def prepare(self, image: Image.Image) -> Any: ...

    def encode(self, prepared: Sequence[Any]) -> NDArray[np.float32]: ...


class _Signatures:
    def prepare(self, image: Image.Image) -> Any:
        return shortlist.signature(image)

    def encode(self, prepared: Sequence[Any]) -> NDArray[np.float32]:
        return np.stack(prepared)


@dataclass(frozen=True)
class Encoders:
    """Those of one protocol, for one job."""

    by_name: Mapping[str, Encoder]
    identities: Mapping[str, str]
    batch: int
    context: Context
    progress: Progress

    @property
    def class_weights(self) -> NDArray[np.float32]:
        inception = self.by_name[INCEPTION]
        assert isinstance(inception, networks.Inception)
        return inception.class_weights

    def stream(
        self,
        files: Bundle,
        names: Sequence[str],
        wanted: Sequence[str],
        findings: Findings,
        also: Callable[[str, Decoded], None] = lambda name, decoded: None,
    ) -> Features:
        """Decodes each image once, and shows it to `also`. After a bad file, the rest are only decoded."""

        def work(batch: Sequence[str]) -> Features:
            prepared: dict[str, list[Any]] = {encoder: [] for encoder in wanted}
            for name in batch:
                if (decoded := findings.read(files, name)) and not findings.errors:
                    also(name, decoded)
                    for encoder in wanted:
                        prepared[encoder].append(self.by_name[encoder].prepare(decoded.image))
            return {} if findings.errors else {e: self.by_name[e].encode(prepared[e]) for e in wanted}

        features: Features = {}
        batches = [names[start : start + self.batch] for start in range(0, len(names), self.batch)]
        with networks.one_thread_each():
            for number, found in enumerate(in_order(work, batches, self.context.threads)):
                for encoder, rows in found.items():
                    if encoder not in features:
                        features[encoder] = np.empty((len(names), rows.shape[1]), np.float32)
                    features[encoder][number * self.batch :][: len(rows)] = rows
                self.progress.advance(len(batches[number]))
        return features


@dataclass
class Loader:
    _loaded: dict[str, tuple[object, networks.Network]] = field(default_factory=dict)

    def load(self, settings: ImageSettings, expected: Mapping[str, str] | None, context: Context) -> Encoders:
        identities = weights.identify(settings, context.config)
        if differing := [name for name in expected or () if identities.get(name) != (expected or {})[name]]:
            raise Unavailable(f"This worker has other {differing[0]} weights than the phase was set up with.")
        device = devices.choose(context.config.get("device"))
        by_name: dict[str, Encoder] = {}
        for name, identity in identities.items():
            if name not in self._loaded or self._loaded[name][0] != (identity, device):
                model = weights.installed(name, settings, context.config)
                model.verify(weights.FILES[name])
                self._loaded[name] = (identity, device), _LOADERS[name](model.folder, device)
            by_name[name] = self._loaded[name][1]
        if settings.detect_copies:
            by_name[SIGNATURE], identities[SIGNATURE] = _Signatures(), SIGNATURE
        batch = whole_number(context.config, "image_batch", 1 if device.type == "cpu" else 32)
        return Encoders(by_name, identities, batch, context, Progress(context))
