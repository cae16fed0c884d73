"""Writes a trained model into the package, as int8 ONNX."""

import argparse
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import nn

LARGEST_FILE = 50_000_000


class SmallWords(nn.Module):
    """Word vectors as bytes, with one scale for each word."""

    def __init__(self, words: torch.Tensor) -> None:
        super().__init__()
        self.register_buffer("scales", words.abs().amax(1, keepdim=True).clamp(min=1e-6) / 127)
        self.register_buffer("values", (words / self.scales).round().to(torch.int8))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.values[tokens].float() * self.scales[tokens]


def options(folder: Path) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build", folder.name), help="folder of the checkpoint")
    parser.add_argument("--to", type=Path, default=folder)
    return parser.parse_args()


def export(model, tokenizer, options: argparse.Namespace, sample: dict[str, list[int]]) -> None:
    model.words = SmallWords(model.words.weight.data)
    torch.onnx.export(
        model.eval(),
        tuple(torch.tensor([values]) for values in sample.values()),
        options.work / "float.onnx",
        input_names=list(sample),
        output_names=["logits"],
        dynamic_axes={name: {1: "length"} for name in [*sample, "logits"]},
        dynamo=False,
    )
    options.to.mkdir(exist_ok=True)
    # Seven bits, since eight overflow on x86 processors without VNNI, and results must not depend on the machine.
    quantize_dynamic(
        options.work / "float.onnx",
        options.to / "model.onnx",
        op_types_to_quantize=["MatMul"],
        per_channel=True,
        reduce_range=True,
        weight_type=QuantType.QInt8,
    )
    _split(options.to / "model.onnx")
    tokenizer.save(str(options.to / "tokenizer.json"), pretty=False)


def _split(path: Path) -> None:
    """Moves the weights of a large model into several files, since git hosts object to a file above 50 MB."""
    for old in path.parent.glob("weights-*.bin"):
        old.unlink()
    if path.stat().st_size <= LARGEST_FILE:
        return
    model, number, filled = onnx.load(path), 1, 0
    for tensor in (tensor for tensor in model.graph.initializer if len(tensor.raw_data) > 10_000):
        if filled + len(tensor.raw_data) > LARGEST_FILE:
            number, filled = number + 1, 0
        filled += len(tensor.raw_data)
        onnx.external_data_helper.set_external_data(tensor, f"weights-{number}.bin")
    onnx.save(model, path)
