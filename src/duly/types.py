"""The types of all results, for annotations. `duly` itself has the common ones."""

from typing import TYPE_CHECKING

from duly.schema.findings import *  # noqa: F403
from duly.schema.results import *  # noqa: F403

if not TYPE_CHECKING:  # A type checker cannot read a computed list, and follows the imports instead.
    _OURS = {kind.__name__ for kind in vars().values() if isinstance(kind, type) and kind.__module__.startswith("duly")}
    __all__ = sorted(filter(str.isidentifier, _OURS - {"Empty", "Listing"}))
