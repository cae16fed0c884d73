"""Writes the trained judge into the package, as int8 ONNX.

python -m training.judge.export [--work DIR] [--to DIR]
"""

import argparse
from pathlib import Path

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from duly.text.judge.model import FOLDER
from duly.text.judge.packing import pack
from training.judge import network


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build/judge"), help="folder of the checkpoint")
    parser.add_argument("--to", type=Path, default=FOLDER)
    options = parser.parse_args()
    model, tokenizer = network.pretrained()
    model.load_state_dict(torch.load(options.work / "checkpoint.pt")["model"])
    # Each word's vector is normalised as soon as it is looked up, so its scale need not be kept.
    words = model.words.weight
    model.words.weight.data = (127 * words / words.abs().amax(1, keepdim=True)).round().to(torch.int8)

    names = ["tokens", "positions", "segments"]
    sample = pack(tokenizer, "A statement.", None, None, [("A memory.", None)])
    torch.onnx.export(
        model.eval(),
        tuple(torch.tensor([getattr(sample, name)]) for name in names),
        options.work / "float.onnx",
        input_names=names,
        output_names=["logits"],
        dynamic_axes={name: {1: "length"} for name in [*names, "logits"]},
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
    tokenizer.save(str(options.to / "tokenizer.json"), pretty=False)


if __name__ == "__main__":
    main()
