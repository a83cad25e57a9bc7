"""Attention over many prompts at once, without padding them, and with their shared opening held once.

transformers' own cache copies all keys at every step, and needs a batch to begin and end together. Here
each prompt has a slot, which the next takes as soon as its answer ends.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

NAME = "medalist_slots"


@dataclass
class _Layer:
    """Keys, then values, along the first axis."""

    shared: Tensor  # 2 × heads × opening × width
    own: Tensor  # 2 × slots × heads × capacity × width


class Slots:
    """Say what the next forward pass is, with `read` or `step`, and hand this to it as `slots`."""

    def __init__(self, count: int, capacity: int) -> None:
        self.count, self._capacity = count, capacity
        self._layers: dict[int, _Layer] = {}
        self._slot: int | None = None
        self._lengths: Tensor | None = None

    def read(self, slot: int | None) -> None:
        """The rest of one prompt, into a slot. The first pass, with no slot, reads the opening."""
        self._slot, self._lengths = slot, None

    def step(self, lengths: list[int], device: torch.device) -> None:
        """One token for each of the first slots, which hold `lengths` tokens so far."""
        self._lengths, self._span = torch.tensor(lengths, device=device), max(lengths) + 1
        self._rows = torch.arange(len(lengths), device=device)
        self._unused = (torch.arange(self._span, device=device) > self._lengths[:, None])[:, None, None]

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def move(self, source: int, target: int, length: int) -> None:
        for layer in self._layers.values():
            layer.own[:, target, :, :length] = layer.own[:, source, :, :length]

    def attend(self, index: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Each is batch × heads × tokens × width."""
        new = torch.stack([key, value])
        if self._lengths is not None:
            return self._attend_step(self._layers[index], query, new, scale)
        if self._slot is None:
            # Zeros, since a masked NaN would still spoil a sum.
            own = new.new_zeros(2, self.count, key.shape[1], self._capacity, key.shape[3])
            self._layers[index], seen = _Layer(new[:, 0], own), new
        else:
            layer = self._layers[index]
            layer.own[:, self._slot, :, : key.shape[2]] = new[:, 0]
            seen = torch.cat([layer.shared[:, None], new], dim=3)
        asking, total = query.shape[2], seen.shape[3]
        causal = torch.ones(asking, total, dtype=torch.bool, device=query.device).tril(total - asking)
        keys, values = seen.repeat_interleave(query.shape[1] // key.shape[1], dim=2)
        return scaled_dot_product_attention(query, keys, values, causal, scale=scale)

    def _attend_step(self, layer: _Layer, query: Tensor, new: Tensor, scale: float) -> Tensor:
        _, batch, heads, _, width = new.shape
        for part in range(2):
            layer.own[part][self._rows, :, self._lengths] = new[part, :, :, 0]
        own_keys, own_values = layer.own[:, :batch, :, : self._span]
        shared_keys, shared_values = layer.shared
        grouped = (query * scale).reshape(
            batch, heads, -1, width
        )  # Query heads that share keys lie together.

        def with_shared(left: Tensor, right: Tensor) -> Tensor:
            """One product for the whole batch, which reads the opening once."""
            product = left.transpose(0, 1).reshape(heads, -1, left.shape[-1]) @ right
            return product.view(heads, batch, -1, right.shape[-1]).transpose(0, 1)

        own_scores = (grouped @ own_keys.mT).masked_fill_(self._unused, -torch.inf)
        scores = torch.cat([with_shared(grouped, shared_keys.mT), own_scores], dim=-1)
        weights = scores.softmax(dim=-1, dtype=torch.float32).to(query.dtype)
        on_shared, on_own = torch.split(weights, [shared_keys.shape[1], self._span], dim=-1)
        mixed: Tensor = with_shared(on_shared, shared_values) + on_own @ own_values
        return mixed.reshape(query.shape)


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Any,
    *,
    scaling: float,
    slots: Slots,
    **others: Any,
) -> tuple[Tensor, None]:
    return slots.attend(module.layer_idx, query, key, value, scaling).transpose(1, 2), None


AttentionInterface.register(NAME, _attend)
