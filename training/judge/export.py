"""Writes the trained judge into the package, as int8 ONNX.

python -m training.judge.export [--work DIR] [--to DIR]
"""

from duly.text.judge.model import FOLDER
from duly.text.judge.packing import pack
from training import exporting
from training.judge import network


def main():
    model, tokenizer = network.pretrained()
    sample = pack(tokenizer, "A statement.", None, None, [("A memory.", None)])
    exporting.export(
        model, tokenizer, FOLDER, {name: getattr(sample, name) for name in ("tokens", "positions", "segments")}
    )


if __name__ == "__main__":
    main()
