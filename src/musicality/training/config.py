"""The settings of a training run. The defaults fine-tune the shipped model."""

import json
import tomllib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from musicality.errors import InvalidValueError, MusicalityError
from musicality.network.heads import HEADS
from musicality.network.targets import SIGMA_FRAMES

NO_FOLD = -1
SCRATCH = "scratch"

Models = str | list[str]
"""A model file, "default" for the shipped one, or a list of them."""

_CHOICES: dict[str, tuple[Any, ...]] = {
    "head": HEADS,
    "group_size": (4, 8),
    "precision": ("32", "bf16-mixed"),
}
_MAY_BE_ZERO = (
    *("seed", "threads", "loaders", "attention_blocks"),
    *("steps", "beat_steps", "decay_share", "weight_decay", "averaged_steps"),
    *("teacher_share", "rehearsal_weight", "generated_pieces"),
)
_MODELS = ("start_from", "beat_start_from", "teacher")


@dataclass(frozen=True)
class Config:
    """docs/reference/training.md explains each setting."""

    datasets: dict[str, float] = field(default_factory=dict)
    """Each folder, and its share of the training clips. A share of 0 means by duration."""
    start_from: Models = "default"
    beat_start_from: Models = ""
    teacher: Models = ""
    teacher_share: float = 0.25
    fine_tune: bool = True
    cross_validation: int = 3
    generated_pieces: int = 48
    rehearsal_weight: float = 8.0
    keep_worse: bool = False
    network: str = ""
    """A user's own module, as "file.py:Class", to train in place of ours."""
    fold: int = NO_FOLD
    include_suggested: bool = False
    head: str = "bars"
    group_size: int = 4
    width: int = 128
    blocks: int = 12
    attention_blocks: int = 3
    steps: int = 400
    beat_steps: int = 200
    batch_size: int = 8
    clip_seconds: float = 20.0
    learning_rate: float = 3e-4
    beat_learning_rate: float = 3e-4
    weight_decay: float = 0.05
    decay_share: float = 0.7
    averaged_steps: int = 0
    freeze_statistics: bool = True
    sigma_frames: float = SIGMA_FRAMES
    augment: bool = True
    validate_every: int = 50
    validation: str = ""
    validation_share: float = 0.2
    validation_tracks: int = 200
    seed: int = 0
    precision: str = "32"
    threads: int = 0
    loaders: int = 0
    tensorboard: bool = False

    def __post_init__(self) -> None:
        for setting in fields(self):
            name, value = setting.name, getattr(self, setting.name)
            if name in _MODELS and type(value) is list and {*map(type, value)} == {str}:
                continue
            kind: type = dict if name == "datasets" else type(setting.default)
            if type(value) is not kind and not (kind is float and type(value) is int):
                raise InvalidValueError(f"{name} must be of type {kind.__name__}, not {value!r}")
            if name in _CHOICES and value not in _CHOICES[name]:
                raise InvalidValueError(f"{name} must be one of {_CHOICES[name]}, not {value!r}")
            if kind in (int, float) and not _in_range(name, getattr(self, name)):
                raise InvalidValueError(f"{name} must be positive, not {value}")
        if not all(type(share) in (int, float) and share >= 0 for share in self.datasets.values()):
            raise InvalidValueError("datasets must give each folder a share of 0 or more")
        if self.network and self.start_from not in ("default", SCRATCH):
            raise InvalidValueError("a network of your own starts from scratch, so drop start_from")
        if self.width % 4 or self.validation_share >= 1:
            raise InvalidValueError("width must be a multiple of 4, and validation_share below 1")
        if max(self.decay_share, self.teacher_share) > 1:
            raise InvalidValueError("decay_share and teacher_share must be at most 1")

    @property
    def is_from_scratch(self) -> bool:
        return self.start_from == SCRATCH or bool(self.network)

    @property
    def is_fine_tuning(self) -> bool:
        return self.fine_tune and not self.is_from_scratch

    @property
    def shards(self) -> dict[str, float]:
        """The datasets that are files of readings, which only the beat-level network can use."""
        return {name: share for name, share in self.datasets.items() if name.endswith(".npz")}

    @property
    def folders(self) -> dict[str, float]:
        return {name: share for name, share in self.datasets.items() if name not in self.shards}

    def to_toml(self) -> str:
        """Every setting, for `load_config`. JSON writes these values as TOML does."""

        def text(value: object) -> str:
            return json.dumps(value, ensure_ascii=False)

        settings = asdict(self)
        datasets = [f"{text(name)} = {share}" for name, share in settings.pop("datasets").items()]
        lines = [f"{name} = {text(value)}" for name, value in settings.items()]
        return "\n".join([*lines, "", "[datasets]", *datasets, ""])


def _in_range(name: str, value: float) -> bool:
    if name == "fold":
        return value >= NO_FOLD
    return value > 0 or (value == 0 and name in _MAY_BE_ZERO)


def load_config(path: Path | None, overrides: Iterable[str] = ()) -> Config:
    """A TOML file's settings, changed by `key=value` overrides."""
    values: dict[str, Any] = {}
    if path is not None:
        try:
            values = tomllib.loads(path.read_text("utf-8-sig"))
        except (OSError, ValueError) as error:
            raise MusicalityError(f"{path}: not a readable TOML file: {error}") from error
    for override in overrides:
        key, _, text = (part.strip() for part in override.partition("="))
        values[key] = _parsed(key, text)
    if unknown := sorted(set(values) - {setting.name for setting in fields(Config)}):
        raise InvalidValueError(
            f"unknown setting {unknown[0]!r}; docs/reference/training.md lists them"
        )
    if not Config(**values).is_fine_tuning:
        values.setdefault("beat_steps", 0)
    return Config(**values)


def _parsed(key: str, text: str) -> Any:
    is_list = key in _MODELS and text.startswith("[") and text.endswith("]")
    if isinstance(getattr(Config, key, ""), str) and key != "datasets" and not is_list:
        return text
    try:
        return tomllib.loads(f"value = {text.lower() if text.isalpha() else text}")["value"]
    except ValueError as error:
        raise InvalidValueError(f"{key} cannot be {text!r}") from error
