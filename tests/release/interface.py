"""The public interface of whichever musicality is installed, as JSON holds it."""

import inspect
from importlib import import_module

import click

PACKAGES = ["", ".batch", ".datasets", ".evaluation", ".formats", ".postprocess"]
METRICS = {
    "confusion": ["confusion_half_cycle_rate"],
    "f_measure": ["beat_f_measure", "downbeat_f_measures"],
    "frame_accuracy": ["frame_accuracy", "peak_f_measure"],
    "position_accuracy": ["position_accuracy"],
}


def names():
    """Each dotted path, with its parameters if it can be called. Classes list their members."""
    modules = {f"musicality{name}": None for name in PACKAGES}
    modules |= {f"musicality.metrics.{name}": listed for name, listed in METRICS.items()}
    found = {}
    for path, listed in modules.items():
        module = import_module(path)
        for name in listed or module.__all__:
            value = getattr(module, name)
            found[f"{path}.{name}"] = parameters(value)
            if inspect.isclass(value) and not issubclass(value, Exception):
                for member in {*dir(value), *getattr(value, "__dataclass_fields__", ())}:
                    if not member.startswith("_") or member in vars(value).keys() & {"__call__"}:
                        found[f"{path}.{name}.{member}"] = parameters(getattr(value, member, None))
    return dict(sorted(found.items()))


def parameters(value):
    """The name, kind and default of each."""
    if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
        return None
    return [
        [p.name, p.kind.name, "required" if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(value).parameters.values()
        if not p.name.startswith("_")
    ]


def options(command=None, path="musicality"):
    """Each command's flags and arguments, with their choices and whether they must be given."""
    command = command or import_module("musicality.cli").main
    found = {path: {}}
    for parameter in command.params:
        is_argument = isinstance(parameter, click.Argument)
        flags = [*parameter.opts, *parameter.secondary_opts]
        for flag in [f"argument {len(found[path])}"] if is_argument else flags:
            found[path][flag] = {
                "choices": list(getattr(parameter.type, "choices", ())),
                "required": parameter.required,
                "is_flag": getattr(parameter, "is_flag", False),
            }
    if isinstance(command, click.Group):
        for name in command.list_commands(None):
            found |= options(command.get_command(None, name), f"{path} {name}")
    return found
