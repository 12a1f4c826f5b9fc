"""8-bit linear layers for CPUs.

A few of a language model's activations are huge, and would leave no precision for the rest. So inputs
and weights are first turned by the same orthogonal matrix, which spreads them out and keeps the product.
"""

import functools
from typing import Any

import torch

_BLOCK = 64
# These only ever call their linear layers; others may reach for a layer's weights.
_ARCHITECTURES = {"llama", "mistral", "qwen2", "qwen3"}


def suits(config: Any) -> bool:
    """Without VNNI instructions torch may multiply 8-bit matrices in a slow plain loop."""
    has_vnni = getattr(torch.cpu, "_is_vnni_supported", lambda: False)()
    return (
        has_vnni
        and torch.backends.mkldnn.is_available()
        and config.model_type in _ARCHITECTURES
        and not hasattr(config, "quantization_config")
    )


def quantize(network: Any) -> Any:
    """Convert layer by layer, so that the model is never in memory as float32."""
    for parent in [module for module in network.modules() if not isinstance(module, torch.nn.Linear)]:
        for name, layer in list(parent.named_children()):
            if isinstance(layer, torch.nn.Linear) and layer.in_features % _BLOCK == 0:
                setattr(parent, name, _Linear(layer))
    return network.float()


class _Linear(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, layer: Any) -> None:
        super().__init__()
        # Slices stay in the processor's cache, which makes loading quicker.
        parts = [_to_int8(rows.float()) for rows in layer.weight.detach().split(128)]
        self.columns = torch.cat([rows for rows, _ in parts]).t()
        self.scales = torch.cat([scales for _, scales in parts]).t()
        self.bias = None if layer.bias is None else layer.bias.detach().float()

    def forward(self, inputs: Any) -> Any:
        rows, scales = _to_int8(inputs.reshape(-1, inputs.shape[-1]))
        outputs = torch._int_mm(rows, self.columns).float().mul_(scales).mul_(self.scales)
        if self.bias is not None:
            outputs += self.bias
        return outputs.view(*inputs.shape[:-1], -1)


def _to_int8(rows: Any) -> tuple[Any, Any]:
    """Each row has its own scale, so a token's result does not depend on the tokens read with it."""
    turned = (rows.reshape(-1, _BLOCK) @ _hadamard()).view(rows.shape)
    scales = turned.abs().amax(dim=1, keepdim=True).clamp_min_(1e-12).div_(127)
    return turned.div_(scales).round_().to(torch.int8), scales


@functools.cache
def _hadamard() -> Any:
    matrix = torch.ones(1, 1)
    while len(matrix) < _BLOCK:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / _BLOCK**0.5
