"""The torch device that a worker's models run on."""

import gc
import logging
import re

import torch

from evaluation.contract import Unavailable


def choose(named: str | None) -> torch.device:
    """The one that the worker's configuration names, else CUDA where present, else the CPU."""
    try:
        return torch.zeros(1, device=named or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError) as error:
        logging.getLogger(__name__).warning("The device cannot be used: %s", error)
        raise Unavailable("The worker's GPU, or its MEDALIST_VERIFIER_DEVICE, cannot be used.") from None


def is_out_of_memory(error: Exception) -> bool:
    """The allocator has a class for it. The driver, cuBLAS and the CPU have only words."""
    said = re.search("out of memory|ALLOC_FAILED|allocate memory", str(error))
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(said)


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()
