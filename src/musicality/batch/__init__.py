"""Tracking a whole library, on local processes or a Dask cluster. See docs/library.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from musicality.batch.library import track_library
    from musicality.batch.report import Outcome

__all__ = ["Outcome", "track_library"]

# Imported on first use, so that workers and the one-file command start without them.
_HOMES = {"Outcome": "report", "track_library": "library"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
