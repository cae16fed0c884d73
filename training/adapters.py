"""Fine-tunes a model that is too large for two cores, by learning a low-rank change to each weight matrix (LoRA).

The matrices themselves then stay fixed, so they can be multiplied as bytes in both directions, at twice the speed.
"""

import torch
from torch import Tensor, nn

RANK, SCALE = 16, 2


def _as_bytes(weight: Tensor) -> torch.ScriptObject:
    scales = weight.abs().amax(1).double() / 63
    rounded = torch.quantize_per_channel(weight, scales, torch.zeros(len(weight), dtype=torch.long), 0, torch.qint8)
    return torch.ops.quantized.linear_prepack(rounded, None)


def _times(rows: Tensor, matrix: torch.ScriptObject) -> Tensor:
    """Each row has its own scale, so that one large row does not round the others away."""
    scales = torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True)).clamp(min=1e-20)
    return torch.ops.quantized.linear_dynamic(rows / scales, matrix, False).mul_(scales)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context, rows, matrix, transposed):
        context.transposed = transposed
        return _times(rows, matrix)

    @staticmethod
    def backward(context, gradient):
        return _times(gradient, context.transposed), None, None


class Adapted(nn.Module):
    def __init__(self, fixed: nn.Linear) -> None:
        super().__init__()
        self.bias = fixed.bias
        self.down = nn.Parameter(torch.randn(fixed.in_features, RANK) / (3 * fixed.in_features) ** 0.5)
        self.up = nn.Parameter(torch.zeros(RANK, fixed.out_features))
        self._matrix, self._transposed = _as_bytes(fixed.weight.data), _as_bytes(fixed.weight.data.T.contiguous())

    def forward(self, rows: Tensor) -> Tensor:
        flat = rows.flatten(0, -2)
        product = _Product.apply(flat, self._matrix, self._transposed).add_(self.bias)
        if self.up.requires_grad:
            product.addmm_(flat @ self.down, self.up, alpha=SCALE)
        return product.unflatten(0, rows.shape[:-1])


def adapt(part: nn.Module) -> None:
    torch.backends.quantized.engine = "onednn"  # The others round each row to seven bits.
    part.requires_grad_(False)
    for parent in list(part.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                setattr(parent, name, Adapted(child))


def merged(fixed: dict[str, Tensor], trained: dict[str, Tensor]) -> dict[str, Tensor]:
    """The weights of a plain model, from those that it had before `adapt` and those that were trained."""
    state = {name: trained.get(name, weights) for name, weights in fixed.items()}
    for part in (name.removesuffix(".up") for name in trained if name.endswith(".up")):
        state[f"{part}.weight"] = fixed[f"{part}.weight"] + SCALE * (trained[f"{part}.down"] @ trained[f"{part}.up"]).T
    return state
