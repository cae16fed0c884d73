"""Writes the trained reader into the package.

python -m training.reader.export [--work DIR] [--to DIR]
"""

import torch

from duly.text.reader.model import FOLDER
from duly.text.reader.packing import Before, pack
from training import exporting
from training.reader import network

if __name__ == "__main__":
    options = exporting.options(FOLDER)
    model, tokenizer = network.pretrained()
    model.load_state_dict(torch.load(options.work / "checkpoint.pt")["model"])
    sample = pack(tokenizer, "A message.", Before("A question?"))
    exporting.export(model, tokenizer, options, {"tokens": sample.tokens, "roles": sample.roles})
