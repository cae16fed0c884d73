"""Writes the trained reader into the package.

python -m training.reader.export [--work DIR] [--to DIR]
"""

from duly.text.reader.model import FOLDER
from duly.text.reader.packing import Before, pack
from training import exporting
from training.reader import network

if __name__ == "__main__":
    model, tokenizer = network.pretrained()
    sample = pack(tokenizer, "A message.", Before("A question?"))
    exporting.export(model, tokenizer, FOLDER, {"tokens": sample.tokens, "roles": sample.roles})
