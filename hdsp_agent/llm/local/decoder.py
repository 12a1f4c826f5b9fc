"""Greedy decoding over a key/value cache that outlives the request. All of it blocks."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import torch
from transformers import DynamicCache, DynamicLayer

from hdsp_agent.llm.local.patterns import guess_next, shared_prefix

_READ_TOKENS = 256
_SPARE_TOKENS = 256


class GreedyDecoder:
    def __init__(self, network: Any) -> None:
        self._network = network
        # transformers renames this argument in the course of version 5.
        renamed = "cache" in inspect.signature(network.forward).parameters
        self._cache_argument = "cache" if renamed else "past_key_values"
        # Sliding-window and recurrent layers discard earlier states, so they cannot remove a token.
        layers = DynamicCache(config=network.config).layers
        self._can_rewind = all(type(layer) is DynamicLayer for layer in layers)
        self._reset()

    def reuse(self, prompt: list[int]) -> int:
        """Keep what the cache shares with this prompt, and return how many tokens that is."""
        self._rewind(shared_prefix(self._seen, prompt[:-1]))
        return len(self._seen)

    def continuation(self, prompt: list[int], on_read: Callable[[int], None]) -> Iterator[int]:
        """Yield tokens without end. Call `reuse` first. `on_read` gets the progress through a long prompt."""
        while len(prompt) - len(self._seen) > _READ_TOKENS:
            on_read(len(self._seen))
            self._forward(prompt[len(self._seen) :][:_READ_TOKENS], predictions=1)
        tokens = list(prompt)
        while True:
            # Checking several guessed tokens costs little more than writing one.
            guess = guess_next(tokens) if self._can_rewind else []
            predicted = self._forward(tokens[len(self._seen) :] + guess, predictions=len(guess) + 1)
            accepted = predicted[: shared_prefix(guess, predicted) + 1]
            tokens += accepted
            self._rewind(len(tokens) - 1)
            yield from accepted

    def _forward(self, tokens: list[int], predictions: int) -> list[int]:
        try:
            with torch.inference_mode():
                logits = self._network(
                    input_ids=torch.tensor([tokens], device=self._network.device),
                    use_cache=True,
                    logits_to_keep=predictions,
                    **{self._cache_argument: self._cache},
                ).logits
        except Exception:
            self._reset()  # Some layers have taken the tokens and some have not.
            raise
        self._seen += tokens
        return list(logits[0, -predictions:].argmax(dim=-1).tolist())

    def _rewind(self, length: int) -> None:
        if length == len(self._seen):
            return
        if length and self._can_rewind:
            self._cache.crop(length - len(self._seen))
            del self._seen[length:]
        else:
            self._reset()

    def _reset(self) -> None:
        self._cache = DynamicCache(config=self._network.config)
        if self._can_rewind:
            self._cache.layers = [_PreallocatedLayer() for _ in self._cache.layers]
        self._seen: list[int] = []


class _PreallocatedLayer(DynamicLayer):  # type: ignore[misc]
    """Writes new tokens into spare capacity, where the default layer copies its whole cache for each one."""

    keys: Any
    values: Any

    def update(self, keys: Any, values: Any, *args: Any, **options: Any) -> tuple[Any, Any]:
        if not self.is_initialized:
            super().update(keys, values, *args, **options)
            self._stores = [self.keys, self.values]
            return self.keys, self.values
        start = self.get_seq_length()
        end = start + keys.shape[-2]
        for index, states in enumerate((keys, values)):
            if (lacking := end - self._stores[index].shape[-2]) > 0:
                self._stores[index] = torch.nn.functional.pad(
                    self._stores[index], (0, 0, 0, lacking + _SPARE_TOKENS)
                )
            self._stores[index][..., start:end, :] = states
        self.keys, self.values = (store[..., :end, :] for store in self._stores)
        return self.keys, self.values
