"""8-bit linear layers for x86 CPUs.

A few of a language model's activations are huge, and would leave no precision for the rest. So inputs
and weights are first multiplied by the same orthogonal matrix, which spreads them out and keeps the product.
"""

import functools
import warnings
from typing import Any

import torch

_BLOCK = 64
# These only ever call their linear layers; others may read a layer's weights directly.
_ARCHITECTURES = {"llama", "mistral", "qwen2", "qwen3"}


class VnniProduct:
    """Needs VNNI instructions: without them torch multiplies these in a slow plain loop."""

    largest_weight = 127

    def __init__(self, weights: Any) -> None:
        self._columns = weights.t()

    def __call__(self, rows: Any) -> Any:
        return torch._int_mm(rows.to(torch.int8), self._columns).float()


class Avx2Product:
    """FBGEMM's kernel. It adds pairs of products in 16 bits, so larger weights could overflow."""

    largest_weight = 64

    def __init__(self, weights: Any) -> None:
        with warnings.catch_warnings(action="ignore"):  # Deprecated: `product_for` tries it first.
            quantized = torch._make_per_tensor_quantized_tensor(weights, 1.0, 0)
        self._packed = torch.ops.quantized.linear_prepack(quantized, None)

    def __call__(self, rows: Any) -> Any:
        multiply = torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32
        return multiply(rows, 1.0, 128, self._packed)


Product = type[VnniProduct | Avx2Product]


def product_for(config: Any) -> Product | None:
    """The way to multiply integers that suits this model, processor and PyTorch, if there is one."""
    if config.model_type not in _ARCHITECTURES or hasattr(config, "quantization_config"):
        return None
    has_vnni = getattr(torch.cpu, "_is_vnni_supported", bool)() and torch.backends.mkldnn.is_available()
    products: list[Product] = [VnniProduct, Avx2Product] if has_vnni else [Avx2Product]
    return next(filter(is_exact, products), None)


def is_exact(product: Product) -> bool:
    """Whether it exists here, and gets the largest numbers right."""
    signs = torch.tensor([[1.0], [-1.0]]).repeat(4, _BLOCK)
    rows, weights = signs * 127, signs * product.largest_weight
    try:
        return bool(product(weights.to(torch.int8))(rows).equal(rows @ weights.t()))
    except (AttributeError, RuntimeError):
        return False


def quantize(network: Any, product: Product) -> Any:
    """Convert layer by layer, so that the model is never in memory as float32."""
    for parent in [module for module in network.modules() if not isinstance(module, torch.nn.Linear)]:
        for name, layer in list(parent.named_children()):
            if isinstance(layer, torch.nn.Linear) and layer.in_features % _BLOCK == 0:
                setattr(parent, name, _Linear(layer, product))
    return network.float()


class _Linear(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, layer: Any, product: Product) -> None:
        super().__init__()
        # Slices stay in the processor's cache, which makes loading quicker.
        parts = [_rounded(rows.float(), product.largest_weight) for rows in layer.weight.detach().split(128)]
        self.product = product(torch.cat([rows.to(torch.int8) for rows, _ in parts]))
        self.scales = torch.cat([scales for _, scales in parts]).t()
        self.bias = None if layer.bias is None else layer.bias.detach().float()

    def forward(self, inputs: Any) -> Any:
        rows, scales = _rounded(inputs.reshape(-1, inputs.shape[-1]), 127)
        outputs = self.product(rows).mul_(scales).mul_(self.scales)
        if self.bias is not None:
            outputs += self.bias
        return outputs.view(*inputs.shape[:-1], -1)


def _rounded(rows: Any, largest: int) -> tuple[Any, Any]:
    """Each row has its own scale, so a token's result does not depend on the tokens read with it."""
    rotated = (rows.reshape(-1, _BLOCK) @ _hadamard()).view(rows.shape)
    scales = rotated.abs().amax(dim=1, keepdim=True).clamp_min_(1e-12).div_(largest)
    return rotated.div_(scales).round_(), scales


@functools.cache
def _hadamard() -> Any:
    matrix = torch.ones(1, 1)
    while len(matrix) < _BLOCK:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix / _BLOCK**0.5
