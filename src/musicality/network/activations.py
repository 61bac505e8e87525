"""What the network saw in one recording: all that the decoder needs."""

import tokenize
import zipfile
import zlib
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from musicality.arrays import Floats, from_tensor
from musicality.errors import InvalidValueError, MusicalityError
from musicality.host import StrPath, services
from musicality.network.chroma import CHROMA_POOLING, CHROMA_SIZE
from musicality.network.features import BANDS, REGISTER_HERTZ
from musicality.network.heads import BAR_CLASSES, POOLING, TEMPO_BPMS

VERSION = 2
"""Version 1 lacks `registers` and `chroma`, and is decoded without them."""
MAX_BYTES = 1 << 30
_OVERSHOOT = 0.25  # Smoothing or noise may take a probability this far out. Logits go much further.

_PROBABILITIES = ("beat", "downbeat", "last", "positions", "bar", "first_bar", "tempo")
# A damaged zip directory can claim any offset, compression or encryption.
_DAMAGE = (
    *(ValueError, TypeError, KeyError, AttributeError, SyntaxError, tokenize.TokenError),
    *(OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error),
)


@dataclass(frozen=True, eq=False)
class Activations:
    """Probabilities at `fps` frames a second. Which are present depends on the model's head.

    Only `fps`, `beat` and `downbeat` are public; the rest follow the network.
    """

    fps: float
    beat: Floats
    downbeat: Floats | None = None
    """The first beat of a group of `group_size`."""
    last: Floats | None = None
    positions: Floats | None = None
    """(frames, group_size), given a beat."""
    bar: Floats | None = None
    """(frames, BAR_CLASSES), given a beat."""
    first_bar: Floats | None = None
    """That the bar around this frame opens a dancer's count."""
    tempo: Floats | None = None
    """(frames / POOLING, TEMPO_BPMS + 1)."""
    spectrum: Floats | None = None
    """(frames / POOLING, bands) of log-mel."""
    group_size: int = 4
    registers: Floats | None = None
    """(frames, registers) of log power."""
    chroma: Floats | None = None
    """(frames / CHROMA_POOLING, CHROMA_SIZE)."""

    def __post_init__(self) -> None:
        frames = len(self.beat)
        steps = -(-frames // POOLING)
        shapes = {
            "positions": (frames, self.group_size),
            "bar": (frames, len(BAR_CLASSES)),
            "tempo": (steps, len(TEMPO_BPMS) + 1),
            "spectrum": (steps, BANDS),
            "registers": (frames, len(REGISTER_HERTZ)),
            "chroma": (-(-frames // CHROMA_POOLING), CHROMA_SIZE),
        }
        if not 1 <= self.fps <= 1000:
            raise InvalidValueError(f"fps must be from 1 to 1000, not {self.fps}")
        for name, value in self._present().items():
            shape = shapes.get(name, (frames,))
            is_curve = name not in ("fps", "group_size")
            if is_curve and not (np.shape(value) == shape and np.isfinite(value).all()):
                raise InvalidValueError(f"{name} must be finite, with shape {shape}")
            if name in ("beat", "downbeat", "last"):
                check_probabilities(name, value)

    @classmethod
    def from_logits(
        cls, beat: ArrayLike, downbeat: ArrayLike | None = None, *, fps: float
    ) -> "Activations":
        """Another network's output before its sigmoid, for `Tracker.decode`.

        Args:
            beat: A value for each frame, as an array or a tensor. Frame 0 is centred on time 0.
            downbeat: The same for downbeats. Without it, the result has no bars.
            fps: Frames in a second.

        Example:
            >>> activations = Activations.from_logits(beat_logits, downbeat_logits, fps=50)
            >>> Tracker().decode(activations).meter
        """

        def sigmoid(name: str, values: ArrayLike) -> Floats:
            logits = _curve(name, values)
            if len(logits) and logits.min() >= 0 and logits.max() <= 1:
                raise InvalidValueError(
                    f"{name} lies within 0 to 1, as probabilities do: use from_probabilities"
                )
            return 0.5 + 0.5 * np.tanh(0.5 * logits)

        bars = None if downbeat is None else sigmoid("downbeat", downbeat)
        return cls(fps, sigmoid("beat", beat), bars)

    @classmethod
    def from_probabilities(
        cls, beat: ArrayLike, downbeat: ArrayLike | None = None, *, fps: float
    ) -> "Activations":
        """As `from_logits`, for curves from 0 to 1. The beat curve must peak on downbeats too.

        Example:
            >>> curves = madmom.features.RNNDownBeatProcessor()("song.wav")
            >>> Activations.from_probabilities(curves.sum(axis=1), curves[:, 1], fps=100)
        """

        def checked(name: str, values: ArrayLike) -> Floats:
            return check_probabilities(name, _curve(name, values)).clip(0, 1)

        bars = None if downbeat is None else checked("downbeat", downbeat)
        return cls(fps, checked("beat", beat), bars)

    def group_edges(self) -> tuple[Floats | None, Floats | None]:
        """The curves of a group's first and last beat, whichever head gave them."""
        if self.bar is not None:
            closing = [meter == position for meter, position in BAR_CLASSES]
            return self.downbeat, self.beat * self.bar[:, closing].sum(axis=1)
        if self.positions is not None:
            return self.downbeat, self.beat * self.positions[:, -1]
        return self.downbeat, self.last

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write a NumPy `.npz` file."""
        replacing = services["replacing"]
        with replacing(path, overwrite=overwrite) as scratch, scratch.open("wb") as file:
            np.savez(file, version=VERSION, **self._present())

    @classmethod
    def load(cls, path: StrPath) -> "Activations":
        try:
            with np.load(path, allow_pickle=False) as stored:
                if sum(entry.file_size for entry in stored.zip.infolist()) > MAX_BYTES:
                    raise MusicalityError(f"{path}: larger than the limit of 1 GiB")
                values = {k: v if v.ndim else v.item() for k, v in stored.items()}
            if values.pop("version") > VERSION:
                raise MusicalityError(f"{path}: saved by a newer musicality; upgrade to open it")
            activations = cls(**values)
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise MusicalityError(f"{path}: {error.strerror}") from error
        except InvalidValueError as error:
            raise MusicalityError(
                f"{path}: {error}. It is not a file of saved activations, or damaged"
            ) from error
        except _DAMAGE as error:
            raise MusicalityError(f"{path}: not a file of saved activations, or damaged") from error
        for name in _PROBABILITIES:
            curve = getattr(activations, name)
            if curve is not None and ((curve < 0) | (curve > 1.001)).any():
                raise MusicalityError(f"{path}: {name} has values outside 0 to 1")
        return activations

    def _present(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}


def check_probabilities(name: str, curve: Floats) -> Floats:
    if np.size(curve) and (np.min(curve) < -_OVERSHOOT or np.max(curve) > 1 + _OVERSHOOT):
        raise InvalidValueError(
            f"{name} has values outside 0 to 1; for logits, use Activations.from_logits"
        )
    return curve


def _curve(name: str, values: ArrayLike) -> Floats:
    """One recording's curve, which may come as a batch of one."""
    curve = np.asarray(from_tensor(values), dtype=np.float32)
    if curve.ndim == 0 or curve.size != max(curve.shape):
        raise InvalidValueError(
            f"{name} must have one value for each frame, not shape {curve.shape}"
        )
    return curve.ravel()
