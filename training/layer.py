"""What a layer of the judge and a layer of the reader have in common: everything but their attention."""

from torch import Tensor, nn
from torch.nn import functional


class BaseLayer(nn.Module):
    def __init__(self, width: int, epsilon: float, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.first_norm, self.second_norm = (nn.LayerNorm(width, epsilon) for _ in range(2))

    def finish(self, hidden: Tensor, attended: Tensor) -> Tensor:
        """`attended` has one slice for each head."""
        hidden = self.first_norm(hidden + self.mix(attended.transpose(-2, -3).flatten(-2)))
        change = self.narrow(functional.gelu(self.widen(hidden)))
        return self.second_norm(hidden + functional.dropout(change, self.dropout, self.training))
