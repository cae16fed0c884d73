"""Writes the trained judge into the package, as int8 ONNX.

python -m training.judge.export [--work DIR] [--to DIR]
"""

import torch
from torch import Tensor, nn

from duly.text.judge.model import FOLDER
from duly.text.judge.packing import pack
from training import adapters, exporting
from training.judge import network


class ByRow(nn.Module):
    """ONNX Runtime rounds a whole input to bytes with one scale, and a few of DeBERTa's rows are a hundred times the
    rest. So each row is first brought to the same size, as in training."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias

    def forward(self, rows: Tensor) -> Tensor:
        scales = rows.abs().amax(-1, keepdim=True)
        return (rows / scales) @ self.weight.T * scales + self.bias


def main():
    options = exporting.options(FOLDER)
    model, tokenizer = network.pretrained()
    model.load_state_dict(adapters.merged(model.state_dict(), torch.load(options.work / "checkpoint.pt")["model"]))
    for name, part in list(model.named_modules()):
        if isinstance(part, nn.Linear):
            model.set_submodule(name, ByRow(part))
    packed = pack(tokenizer, "A statement.", None, None, [("A memory.", None)])
    sample = {name: getattr(packed, name) for name in ("tokens", "positions", "segments")}
    exporting.export(model, tokenizer, options, sample)


if __name__ == "__main__":
    main()
