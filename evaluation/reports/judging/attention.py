"""Compute transformer attention for many prompts at once, without padding, storing their shared start once.

transformers' own cache copies all keys at every step, and needs a batch to begin and end together. Here each
prompt has a slot, which the next prompt takes as soon as its answer ends.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

NAME = "medalist_slots"


@dataclass
class _Layer:
    """One transformer layer's cached attention keys and values.

    The first axis has the keys, then the values.
    """

    shared: Tensor  # 2 × heads × opening × width
    own: Tensor  # 2 × slots × heads × capacity × width


class Slots:
    """A transformer's key-value cache, with one slot for each prompt that the language model is answering.

    Before each forward pass, call `read` to process a prompt or `step` to generate a token, and pass this
    object to the model as `slots`.
    """

    def __init__(self, count: int, capacity: int) -> None:
        self.count, self._capacity = count, capacity
        self._layers: dict[int, _Layer] = {}
        self._slot: int | None = None
        self._lengths: Tensor | None = None

    def read(self, slot: int | None) -> None:
        """Prepare the attention cache for a forward pass over a prompt, whose keys and values go to position
        `slot`.

        That pass skips the prefix that all prompts share. With `slot` None, the pass is over that prefix
        itself.
        """
        self._slot, self._lengths = slot, None

    def step(self, lengths: list[int], device: torch.device) -> None:
        """Prepare the attention cache for a forward pass that generates one token for each unfinished answer.

        The answers must fill the first positions of the cache, and `lengths` says how many tokens each has
        there.
        """
        self._lengths = torch.tensor(lengths, device=device)
        self._span = max(lengths) + 1
        self._rows = torch.arange(len(lengths), device=device)
        self._unused = (torch.arange(self._span, device=device) > self._lengths[:, None])[:, None, None]

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def move(self, source: int, target: int, length: int) -> None:
        """Copy the first `length` tokens' attention keys and values from one prompt's
        cache slot to another.
        """
        for layer in self._layers.values():
            layer.own[:, target, :, :length] = layer.own[:, source, :, :length]

    def attend(self, index: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Cache one layer's new keys and values, and compute its attention.

        Each tensor is batch × heads × tokens × width.
        """
        new = torch.stack([key, value])
        if self._lengths is not None:
            return self._attend_step(self._layers[index], query, new, scale)
        if self._slot is None:
            # Start with zeros, since a masked NaN would still spoil a sum.
            own = new.new_zeros(2, self.count, key.shape[1], self._capacity, key.shape[3])
            self._layers[index] = _Layer(new[:, 0], own)
            visible = new
        else:
            layer = self._layers[index]
            layer.own[:, self._slot, :, : key.shape[2]] = new[:, 0]
            visible = torch.cat([layer.shared[:, None], new], dim=3)
        queries, total = query.shape[2], visible.shape[3]
        causal = torch.ones(queries, total, dtype=torch.bool, device=query.device).tril(total - queries)
        keys, values = visible.repeat_interleave(query.shape[1] // key.shape[1], dim=2)
        return scaled_dot_product_attention(query, keys, values, causal, scale=scale)

    def _attend_step(self, layer: _Layer, query: Tensor, new: Tensor, scale: float) -> Tensor:
        _, batch, heads, _, width = new.shape
        for part in range(2):
            layer.own[part][self._rows, :, self._lengths] = new[part, :, :, 0]
        own_keys, own_values = layer.own[:, :batch, :, : self._span]
        shared_keys, shared_values = layer.shared
        # Query heads that share their keys lie next to each other.
        grouped = (query * scale).reshape(batch, heads, -1, width)

        def with_shared(left: Tensor, right: Tensor) -> Tensor:
            """Multiply a whole batch by the attention keys or values of the prompts' shared prefix, in one
            matrix product.
            """
            product = left.transpose(0, 1).reshape(heads, -1, left.shape[-1]) @ right
            return product.view(heads, batch, -1, right.shape[-1]).transpose(0, 1)

        own_scores = (grouped @ own_keys.mT).masked_fill_(self._unused, -torch.inf)
        scores = torch.cat([with_shared(grouped, shared_keys.mT), own_scores], dim=-1)
        weights = scores.softmax(dim=-1, dtype=torch.float32).to(query.dtype)
        on_shared, on_own = torch.split(weights, [shared_keys.shape[1], self._span], dim=-1)
        mixed: Tensor = with_shared(on_shared, shared_values) + on_own @ own_values
        return mixed.reshape(query.shape)


def _attend(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    *,
    scaling: float,
    slots: Slots,
    **others: object,
) -> tuple[Tensor, None]:
    return slots.attend(module.layer_idx, query, key, value, scaling).transpose(1, 2), None


AttentionInterface.register(NAME, _attend)
