"""Path globs, as in a .gitignore: `*` stays in one folder, `**` crosses folders, and a glob with no
slash matches at any depth."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pathspec import PathSpec


def applies(globs: Sequence[str], paths: Sequence[str]) -> bool:
    plain = [path.replace("\\", "/") for path in paths]
    return any(spec.match_file(path) for spec in map(_compiled, globs) if spec for path in plain)


@lru_cache(1024)
def _compiled(glob: str) -> PathSpec[Any] | None:
    """Users write globs, so RE2 matches them, in linear time. A malformed one matches nothing."""
    glob = glob.replace("\\", "/").replace("./", "/", glob.startswith("./"))
    with suppress(ValueError, re.error):
        return PathSpec.from_lines("gitignore", [f"\\{glob}" if glob[0] in "!#" else glob], backend="re2")
    return None
