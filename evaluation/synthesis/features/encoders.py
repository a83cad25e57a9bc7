"""Keep a worker's encoder networks loaded, and compute the features of images in batches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from evaluation.contract import Context, Unavailable
from evaluation.intake import Bundle
from evaluation.intake.imaging.images import DecodedImage
from evaluation.runtime import devices
from evaluation.runtime.local_context import read_positive_integer
from evaluation.synthesis.checking import ImageReader
from evaluation.synthesis.features import networks, signatures, weights
from evaluation.synthesis.settings import DINOV2, INCEPTION, ImageSettings
from evaluation.synthesis.threads import ImageProgress, map_in_order

SIGNATURE = "signature"
Features = dict[str, NDArray[np.float32]]  # By encoder, with a row for each image.

_LOADERS: dict[str, Callable[..., networks.Network]] = {
    INCEPTION: networks.Inception,
    DINOV2: networks.DinoV2,
}


class Encoder(Protocol):
    """Turns images into feature vectors. Each encoder has its own type of prepared image."""

    def prepare(self, image: Image.Image) -> Any:
        """Resize and convert one image into the encoder's input."""

    def encode(self, prepared: Sequence[Any]) -> NDArray[np.float32]:
        """Compute the features of a batch of prepared images, with a row for each."""


class _SignatureEncoder:
    """An image encoder whose feature vector is a histogram of the image's hues, for finding copied images."""

    def prepare(self, image: Image.Image) -> NDArray[np.float32]:
        return signatures.colour_signature(image)

    def encode(self, prepared: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
        return np.stack(prepared)


@dataclass(frozen=True)
class Encoders:
    """The loaded image encoders, such as Inception and DINOv2, with one scoring job's batch size and
    progress.
    """

    by_name: Mapping[str, Encoder]
    identities: Mapping[str, str]
    batch: int
    context: Context
    progress: ImageProgress

    @property
    def class_weights(self) -> NDArray[np.float32]:
        """Return the weights of Inception's classifier, which the Inception Score needs."""
        inception = self.by_name[INCEPTION]
        assert isinstance(inception, networks.Inception)
        return inception.class_weights

    def stream(
        self,
        files: Bundle,
        names: Sequence[str],
        encoder_names: Sequence[str],
        reader: ImageReader,
        on_decoded: Callable[[str, DecodedImage], None] = lambda name, decoded: None,
    ) -> Features:
        """Decode image files, and compute their feature vectors with each network in `encoder_names`.

        Each decoded image is also passed to `on_decoded`. Once a file is unreadable, no more features are
        computed, but the other files are still decoded so that `reader` collects all errors.
        """

        def work(batch: Sequence[str]) -> Features:
            prepared: dict[str, list[object]] = {encoder: [] for encoder in encoder_names}
            for name in batch:
                decoded = reader.read(files, name)
                if decoded and not reader.errors:
                    on_decoded(name, decoded)
                    for encoder in encoder_names:
                        prepared[encoder].append(self.by_name[encoder].prepare(decoded.image))
            return (
                {}
                if reader.errors
                else {encoder: self.by_name[encoder].encode(prepared[encoder]) for encoder in encoder_names}
            )

        features: Features = {}
        batches = [names[start : start + self.batch] for start in range(0, len(names), self.batch)]
        with networks.one_thread_each():
            for number, batch_features in enumerate(map_in_order(work, batches, self.context.threads)):
                for encoder, rows in batch_features.items():
                    if encoder not in features:
                        features[encoder] = np.empty((len(names), rows.shape[1]), np.float32)
                    features[encoder][number * self.batch :][: len(rows)] = rows
                self.progress.advance(len(batches[number]))
        return features


@dataclass
class EncoderLoader:
    """Loads encoder networks onto the worker's device, and keeps them for later jobs."""

    _loaded: dict[str, tuple[object, networks.Network]] = field(default_factory=dict)

    def load(self, settings: ImageSettings, expected: Mapping[str, str] | None, context: Context) -> Encoders:
        """Load the encoders that the settings need.

        Raise Unavailable if their weights are not the `expected` ones.
        """
        identities = weights.identify(settings, context.config)
        for name, identity in (expected or {}).items():
            if identities.get(name) != identity:
                raise Unavailable(
                    f"This worker has other {name} weights than the phase was set up with. Install the "
                    "weights that the phase uses."
                )
        device = devices.choose(context.config.get("device"))
        by_name: dict[str, Encoder] = {}
        for name, identity in identities.items():
            if name not in self._loaded or self._loaded[name][0] != (identity, device):
                model = weights.installed(name, settings, context.config)
                model.verify(weights.FILES[name])
                self._loaded[name] = (identity, device), _LOADERS[name](model.folder, device)
            by_name[name] = self._loaded[name][1]
        if settings.detect_copies:
            by_name[SIGNATURE], identities[SIGNATURE] = _SignatureEncoder(), SIGNATURE
        batch = read_positive_integer(context.config, "image_batch", 1 if device.type == "cpu" else 32)
        return Encoders(by_name, identities, batch, context, ImageProgress(context))
