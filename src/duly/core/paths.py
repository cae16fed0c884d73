"""Path globs, as in a .gitignore: `*` stays in one folder, `**` crosses folders, and a glob with no
slash matches at any depth."""

from collections.abc import Sequence
from fnmatch import fnmatchcase


def _segments(path: str) -> list[str]:
    return [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]


def _matches(glob: str, path: list[str]) -> bool:
    pattern = _segments(glob) if "/" in glob.rstrip("/") else ["**", *_segments(glob)]
    reached = {0}
    for part in pattern:
        if part == "**":
            reached = set(range(min(reached), len(path) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(path) and fnmatchcase(path[at], part)}
        if not reached:
            return False
    return True  # A glob that names a folder covers all that is in it.


def applies(globs: Sequence[str], paths: Sequence[str]) -> bool:
    return any(_matches(glob, segments) for segments in map(_segments, paths) for glob in globs)
