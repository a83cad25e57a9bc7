"""Inception and DINOv2, from an image to its features."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from threadpoolctl import threadpool_limits

from evaluation.contract import Unavailable
from evaluation.runtime import devices
from evaluation.synthesis.features.weights import INCEPTION_FILE

# TF32 keeps ten bits of each factor, and a GPU would then score otherwise than a CPU.
torch.backends.cuda.matmul.fp32_precision = "ieee"
torch.backends.cudnn.conv.fp32_precision = "ieee"


class Network(ABC):
    """Any number of threads may use one."""

    def __init__(self, module: Any, device: Any) -> None:
        try:
            self._module = module.to(device).eval()
        except RuntimeError as error:
            if not devices.is_out_of_memory(error):
                raise
            raise Unavailable("The encoders do not fit into this worker's free GPU memory.") from None
        self._device = device
        self._turn = nullcontext() if device.type == "cpu" else threading.Lock()

    @abstractmethod
    def prepare(self, image: Image.Image) -> Any:
        """What the network takes, of one size whatever the image's."""

    @abstractmethod
    def _forward(self, batch: Any) -> Any: ...

    def encode(self, prepared: Sequence[Any]) -> NDArray[np.float32]:
        try:
            with self._turn, torch.inference_mode():
                batch = torch.stack(list(prepared)).to(self._device, memory_format=torch.channels_last)
                return np.array(self._forward(batch).cpu().numpy(), np.float32)
        except RuntimeError as error:
            if not devices.is_out_of_memory(error):
                raise
        devices.release_memory()  # Only here: until now the error held on to the tensors.
        if not (half := len(prepared) // 2):
            raise Unavailable("This worker's GPU has too little free memory to encode one image.")
        return np.concatenate([self.encode(prepared[:half]), self.encode(prepared[half:])])


class Inception(Network):
    """torch-fidelity's layers and resize. Its own `forward` takes only images of one size at a time."""

    def __init__(self, folder: Path, device: Any) -> None:
        from torch_fidelity import FeatureExtractorInceptionV3

        whole = FeatureExtractorInceptionV3("inception", ["2048"], str(folder / INCEPTION_FILE))
        *layers, classifier = whole.children()
        self.class_weights: NDArray[np.float32] = classifier.weight.numpy()
        super().__init__(torch.nn.Sequential(*layers).to(memory_format=torch.channels_last), device)

    def prepare(self, image: Image.Image) -> Any:
        from torch_fidelity.interpolate_compat_tensorflow import interpolate_bilinear_2d_like_tensorflow1x

        resized = interpolate_bilinear_2d_like_tensorflow1x(
            _tensor(image)[None], (299, 299), align_corners=False
        )
        return (resized[0] - 128) / 128

    def _forward(self, batch: Any) -> Any:
        return self._module(batch).flatten(1)


class DinoV2(Network):
    """The class token after the last norm, of the whole image squeezed to 224×224."""

    _MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
    _SD = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)

    def __init__(self, folder: Path, device: Any) -> None:
        from transformers import Dinov2Model
        from transformers.utils import logging

        logging.disable_progress_bar()
        model, report = Dinov2Model.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
        if report["missing_keys"]:  # transformers would fill them at random.
            raise Unavailable("DINOv2's files lack some of its weights. Fetch it again.")
        super().__init__(model, device)

    def prepare(self, image: Image.Image) -> Any:
        return (_tensor(image.resize((224, 224), Image.Resampling.BICUBIC)) / 255 - self._MEAN) / self._SD

    def _forward(self, batch: Any) -> Any:
        return self._module(pixel_values=batch).pooler_output


def _tensor(image: Image.Image) -> Any:
    return torch.from_numpy(np.asarray(image, np.float32)).permute(2, 0, 1)


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Our threads work on separate images. That is faster than sharing one, and sums in one order."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(before)
