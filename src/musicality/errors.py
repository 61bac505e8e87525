"""The errors and the warning that musicality raises."""

import importlib.util


class MusicalityError(Exception):
    """Root of our errors. The message is one line that names the input and the cause."""


class InvalidValueError(MusicalityError, ValueError):
    """An argument that cannot be used."""


class MusicalityWarning(UserWarning):
    """The job was done, but on less than the whole input."""


def require_extra(extra: str, *modules: str) -> None:
    """Say what to install if one of an extra's top-level `modules` is missing."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise MusicalityError(
                f"this needs the '{extra}' extra ({module} is missing): "
                f"run  pip install '.[{extra}]'  in the project's folder"
            )
