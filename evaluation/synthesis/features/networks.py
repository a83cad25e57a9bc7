"""The Inception and DINOv2 networks, which turn an image into a feature vector."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from threadpoolctl import threadpool_limits

from evaluation.contract import Unavailable
from evaluation.runtime import devices
from evaluation.synthesis.features.weights import INCEPTION_FILE

# TF32 keeps only ten bits of each factor, so a GPU would give other scores than a CPU.
torch.backends.cuda.matmul.fp32_precision = "ieee"
torch.backends.cudnn.conv.fp32_precision = "ieee"


class Network(ABC):
    """A pretrained image encoder on a torch device. Several threads may use it at once."""

    def __init__(self, module: torch.nn.Module, device: torch.device) -> None:
        try:
            self._module = module.to(device).eval()
        except RuntimeError as error:
            if not devices.is_out_of_memory(error):
                raise
            raise Unavailable(
                "The image models that scoring needs do not fit into this worker's free GPU memory. Free "
                "some, or use a larger GPU."
            ) from None
        self._device = device
        self._gpu_lock = nullcontext() if device.type == "cpu" else threading.Lock()

    @abstractmethod
    def prepare(self, image: Image.Image) -> torch.Tensor:
        """Resize and normalize an image into the network's input tensor, whose size is fixed."""

    @abstractmethod
    def _forward(self, batch: torch.Tensor) -> torch.Tensor: ...

    def encode(self, prepared: Sequence[torch.Tensor]) -> NDArray[np.float32]:
        """Compute the features of a batch of images.

        If the GPU runs out of memory, the batch is split in two.
        """
        try:
            with self._gpu_lock, torch.inference_mode():
                batch = torch.stack(list(prepared)).to(self._device, memory_format=torch.channels_last)
                return np.array(self._forward(batch).cpu().numpy(), np.float32)
        except RuntimeError as error:
            if not devices.is_out_of_memory(error):
                raise
        # This must follow the `except` block, whose exception keeps the tensors alive.
        devices.release_memory()
        half = len(prepared) // 2
        if not half:
            raise Unavailable(
                "This worker's GPU has too little free memory to encode one image. Free some, or use a "
                "larger GPU."
            )
        return np.concatenate([self.encode(prepared[:half]), self.encode(prepared[half:])])


class Inception(Network):
    """The Inception v3 encoder behind FID, with torch-fidelity's layers and resizing.

    torch-fidelity's own `forward` is not used, because it needs all images of a batch to have one size.
    """

    def __init__(self, folder: Path, device: torch.device) -> None:
        from torch_fidelity import FeatureExtractorInceptionV3

        whole = FeatureExtractorInceptionV3("inception", ["2048"], str(folder / INCEPTION_FILE))
        *layers, classifier = whole.children()
        self.class_weights: NDArray[np.float32] = classifier.weight.numpy()
        super().__init__(torch.nn.Sequential(*layers).to(memory_format=torch.channels_last), device)

    def prepare(self, image: Image.Image) -> torch.Tensor:
        from torch_fidelity.interpolate_compat_tensorflow import interpolate_bilinear_2d_like_tensorflow1x

        resized = interpolate_bilinear_2d_like_tensorflow1x(
            _tensor(image)[None], (299, 299), align_corners=False
        )
        return (resized[0] - 128) / 128

    def _forward(self, batch: torch.Tensor) -> torch.Tensor:
        return self._module(batch).flatten(1)


class DinoV2(Network):
    """The DINOv2 encoder. Its features are the class token of the whole image, resized to 224×224."""

    _MEAN = torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)
    _SD = torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1)

    def __init__(self, folder: Path, device: torch.device) -> None:
        from transformers import Dinov2Model
        from transformers.utils import logging

        logging.disable_progress_bar()
        model, report = Dinov2Model.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
        if report["missing_keys"]:  # transformers would fill them at random.
            raise Unavailable(
                "The DINOv2 model's files lack some of its weights. Download it again with `medalist "
                "models fetch dinov2`."
            )
        super().__init__(model, device)

    def prepare(self, image: Image.Image) -> torch.Tensor:
        return (_tensor(image.resize((224, 224), Image.Resampling.BICUBIC)) / 255 - self._MEAN) / self._SD

    def _forward(self, batch: torch.Tensor) -> torch.Tensor:
        return self._module(pixel_values=batch).pooler_output


def _tensor(image: Image.Image) -> torch.Tensor:
    return torch.from_numpy(np.asarray(image, np.float32)).permute(2, 0, 1)


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Limit torch and BLAS to one thread per call, while Medalist's own threads each work on separate images.

    That is faster than sharing one image among threads, and keeps the order of additions fixed.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(before)
