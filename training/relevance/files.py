"""Reads the files that training/relevance/data.md describes.

python -m training.relevance.files
"""

from pathlib import Path

FOLDER = Path(__file__).parents[1] / "data" / "needs"
KINDS = [line.partition(":")[0] for line in Path(__file__).with_name("kinds.txt").read_text("utf-8").splitlines()]


def labelled(name: str) -> list[tuple[list[int], str]]:
    """The (kinds, text) of each of the `memories` or `requests`."""
    rows = []
    for path in sorted(FOLDER.glob(f"{name}-*.txt")):
        for line in filter(str.strip, path.read_text("utf-8").splitlines()):
            labels, _, text = line.partition(" | ")
            if not text or not set(labels.split()) <= {*KINDS, "-", "*"}:
                raise ValueError(f"{path}: an unknown kind, or no text: {line}")
            kinds = KINDS if labels == "*" else labels.split()
            rows.append(([KINDS.index(kind) for kind in kinds if kind != "-"], text))
    return rows


def people() -> list[tuple[list[str], list[tuple[set[int], list[str]]]]]:
    """Each person's memories, and their requests: the indexes of the needed memories, and the turns."""
    found = []
    for path in sorted(FOLDER.glob("people-*.txt")):
        for block in path.read_text("utf-8").strip().split("\n\n"):
            memories, requests = [], []
            for line in block.splitlines():
                labels, bar, text = line.partition(" | ")
                if bar:
                    requests.append(({int(n) - 1 for n in labels.split() if n != "-"}, text.split(" >> ")))
                elif line.startswith(f"{len(memories) + 1} "):
                    memories.append(line.partition(" ")[2])
                else:
                    raise ValueError(f"{path}: neither the next memory nor a request: {line}")
            found.append((memories, requests))
    return found


if __name__ == "__main__":
    print(f"{len(labelled('memories'))} memories, {len(labelled('requests'))} requests, {len(people())} people")
