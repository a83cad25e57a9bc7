"""Choose the torch device for a worker's models, and recognize when it runs out of memory."""

import gc
import logging
import re

import torch

from evaluation.contract import Unavailable


def choose(named: str | None) -> torch.device:
    """Return the torch device of the given name.

    Without a name, use CUDA if it is present, or else the CPU.
    """
    try:
        return torch.zeros(1, device=named or ("cuda" if torch.cuda.is_available() else "cpu")).device
    except (RuntimeError, AssertionError) as error:
        logging.getLogger(__name__).warning("The torch device cannot be used: %s", error)
        raise Unavailable(
            "The worker's GPU, or its MEDALIST_VERIFIER_DEVICE, cannot be used. See the worker's log for "
            "the cause."
        ) from None


def is_out_of_memory(error: Exception) -> bool:
    """Return whether an exception means that the GPU or the host ran out of memory."""
    # Only torch's allocator has an exception class for it. The driver, cuBLAS, cuDNN and the CPU have a text.
    text_matches = re.search("out of memory|ALLOC_FAILED|ALLOCATION_FAILED|allocate memory", str(error))
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(text_matches)


def release_memory() -> None:
    """Free the unused GPU memory that torch has cached."""
    gc.collect()
    torch.cuda.empty_cache()
