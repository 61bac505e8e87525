"""The result of tracking, or an annotation: beats with their bar positions and counts."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from musicality.arrays import Bools, Floats, Ints
from musicality.errors import InvalidValueError
from musicality.host import StrPath, services
from musicality.rhythm.bars import BarClock, prevailing_meter
from musicality.rhythm.counts import holds_counts, positions_from_counts
from musicality.rhythm.hints import Hints
from musicality.rhythm.pieces import Piece, check_order
from musicality.rhythm.sections import Section, in_order
from musicality.rhythm.segments import TEMPO_MAP_ERROR, Segment, tempo_map
from musicality.rhythm.tempo import fit_tempo

VERSION = 1
"""Of the JSON form. Keys may be added without raising it, since readers pass over new ones."""


class Event(TypedDict):
    time: float
    beat_in_bar: int | None


@dataclass(frozen=True)
class Doubt:
    """A stretch to check, in seconds, and the other way to read it.

    Example:
        >>> Doubt(0.5, 180.0, "level", Hints(bpm=164)).alternative
        'or 164 BPM'
    """

    start: float
    end: float
    kind: str
    """What may be wrong: "level", "phase", "tempo", "meter" or "bar"."""
    hints: Hints
    """Tracking with these gives the other reading."""

    def __post_init__(self) -> None:
        if not (math.isfinite(self.start + self.end) and isinstance(self.kind, str)):
            raise InvalidValueError("a doubt needs a start and an end in seconds, and a kind")

    @property
    def alternative(self) -> str:
        """The other reading, in a few words."""
        hints = self.hints
        if bpm := hints.bpm or next((bpm for _, bpm in hints.piece_bpms), None):
            return f"or {bpm:.0f} BPM"
        if hints.meter:
            return f"or bars of {hints.meter} throughout"
        if hints.downbeats:
            return f"or the 1 at {hints.downbeats[0]:.2f} s"
        return "or the off-beats" if hints.beats else "or one steady tempo"


@dataclass(frozen=True, init=False, eq=False)
class Rhythm:
    """The beats, bars, counts and sections of a recording. It cannot be changed; see `replace`.

    `track` returns one, and so does `read_beats` for an annotation.

    Example:
        >>> rhythm = Rhythm([0.5, 1.0, 1.5, 2.0, 2.5], positions=[4, 1, 2, 3, 4])
        >>> rhythm
        <Rhythm: 5 beats from 0.5 to 2.5 s, 120.00 BPM, bars of 4>
        >>> rhythm.downbeats
        array([1.])
    """

    beats: Floats
    """Times in seconds, increasing."""
    positions: Ints
    """Each beat's place in its bar: 1 is the downbeat, and 0 is unknown."""
    counts: Ints
    """Each beat's dancer's count: 1 to 8 over two bars of 4 or four of 2, and 1 to 6 over two bars
    of 3. It may start again early with a new phrase. 0 is unknown."""
    confidence: float | None
    """The probability that the result needs no major correction, or `None` for an annotation."""
    doubts: tuple[Doubt, ...]
    """The stretches to check, the worst first."""
    sections: tuple[Section, ...]
    """The song's parts, in order. Their letters start again from A in each piece."""
    pieces: tuple[Piece, ...]
    """The recording's songs, in order. An ordinary song is one piece. An annotation has none."""

    def __init__(
        self,
        beats: ArrayLike = (),
        positions: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        confidence: float | None = None,
        *,
        doubts: Iterable[Doubt] = (),
        sections: Iterable[Section] = (),
        pieces: Iterable[Piece] = (),
    ) -> None:
        times = np.array(beats, dtype=np.float64)
        if times.ndim != 1 or not np.isfinite(times).all() or (np.diff(times) <= 0).any():
            raise InvalidValueError("beats must be a list of finite, increasing times")
        if confidence is not None and not 0 <= confidence <= 1:
            raise InvalidValueError("confidence must be between 0 and 1")
        object.__setattr__(self, "beats", _read_only(times))
        object.__setattr__(self, "positions", _labels("positions", positions, len(times)))
        object.__setattr__(self, "counts", _labels("counts", counts, len(times)))
        object.__setattr__(self, "confidence", None if confidence is None else float(confidence))
        object.__setattr__(self, "doubts", tuple(doubts))
        object.__setattr__(self, "sections", in_order(sections))
        object.__setattr__(self, "pieces", check_order(pieces))

    @property
    def downbeats(self) -> Floats:
        """The beats at position 1."""
        return _read_only(self.beats[self.positions == 1])

    @property
    def tempo(self) -> float | None:
        """The prevailing tempo in BPM, or `None` with fewer than two beats."""
        return fit_tempo(self.beats)

    @property
    def meter(self) -> int | None:
        """The prevailing number of beats in a bar, or `None` without bars."""
        return prevailing_meter(self.positions)

    def split(self) -> list["Rhythm"]:
        """A rhythm for each piece, with its own confidence, sections and doubts, at the same times.

        Example:
            >>> [song.tempo for song in track("album.flac").split()]
        """
        if len(self.pieces) < 2:
            return [self]
        edges = [-math.inf, *(piece.start for piece in self.pieces[1:]), math.inf]
        return [
            with_beats(self, (start <= self.beats) & (self.beats < end)).replace(
                confidence=piece.confidence,
                doubts=[d for d in self.doubts if start <= (d.start + d.end) / 2 < end],
                sections=[s for s in self.sections if start <= (s.start + s.end) / 2 < end],
                pieces=[piece],
            )
            for piece, (start, end) in zip(self.pieces, pairwise(edges), strict=True)
        ]

    def events(self, group_size: int = 4) -> list[Event]:
        """An event list, labelled by bar position, or by count if `group_size` is 8."""
        labels = self.counts if group_size == 8 else self.positions
        return [
            {"time": time, "beat_in_bar": label or None}
            for time, label in zip(self.beats.tolist(), labels.tolist(), strict=True)
        ]

    def bar_at(self, seconds: float) -> tuple[int, float]:
        """The bar and the beat at a time.

        The first downbeat opens bar 1, and a pickup is in bar 0. A pause belongs to the beat before
        it. Before the first beat and after the last, the tempo and the meter there carry on.

        Returns:
            The bar, and the beat as a float from 1: 2.5 is halfway from beat 2 to beat 3.

        Raises:
            MusicalityError: If there is no downbeat, or only one beat.

        Example:
            >>> Rhythm([0.5, 1.0, 1.5, 2.0, 2.5], [4, 1, 2, 3, 4]).bar_at(1.75)
            (1, 2.5)
        """
        return self._clock.bar_at(seconds)

    def time_of(self, bar: int, beat: float = 1) -> float:
        """The time in seconds of a beat in a bar: the inverse of `bar_at`.

        Example:
            >>> Rhythm([0.5, 1.0, 1.5, 2.0, 2.5], [4, 1, 2, 3, 4]).time_of(1, 3)
            2.0
        """
        return self._clock.time_of(bar, beat)

    @cached_property
    def _clock(self) -> BarClock:
        return BarClock(self.beats, self.positions)

    def tempo_map(self, max_error: float = TEMPO_MAP_ERROR) -> list[Segment]:
        """The fewest segments of constant tempo and meter that keep to the beats.

        The count runs on through a pause. Without bars it is in 4 from the first beat. If a map has
        over 64 segments, or 2,000 beats, each segment just lasts as long as it can, which is quick
        but may take a few more.

        Args:
            max_error: The most seconds that the map may be from a beat.

        Returns:
            The segments in order; none with fewer than two beats.

        Example:
            >>> Rhythm([0.5, 1.0, 1.5, 2.0, 2.5], [4, 1, 2, 3, 4]).tempo_map()
            [Segment(start=0.5, bpm=120.0, meter=4, position=4)]
        """
        return tempo_map(self, max_error)

    def plot(
        self, audio: StrPath | ArrayLike | None = None, sample_rate: float | None = None
    ) -> Any:
        """Draw the numbered beats, the sections and the tempo. Needs the `plot` extra.

        Args:
            audio: A path or an array of samples, to draw as a spectrogram behind the beats.
            sample_rate: In Hz. Only an array needs it.

        Returns:
            A Matplotlib figure, which a notebook shows.

        Example:
            >>> rhythm.plot("song.mp3").savefig("song.pdf")
        """
        return services["plot"](self, audio, sample_rate)

    def play(self, audio: StrPath | ArrayLike, sample_rate: float | None = None) -> bytes:
        """The song with a click on each beat, and a higher one on each downbeat.

        Args:
            audio: A path or an array of samples.
            sample_rate: In Hz. Only an array needs it.

        Returns:
            The bytes of an MP3 file, which a notebook shows as a player.

        Example:
            >>> rhythm.play(samples, 22_050)
        """
        return services["play"](self, audio, sample_rate)

    def replace(self, **changes: Any) -> "Rhythm":
        """A copy with these fields changed, and every other kept."""
        return dataclasses.replace(self, **changes)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, in plain Python values."""
        return {
            "version": VERSION,
            "tempo": self.tempo,
            "meter": self.meter,
            "confidence": self.confidence,
            "beats": self.beats.tolist(),
            "positions": self.positions.tolist(),
            "counts": self.counts.tolist(),
            "doubts": [
                {**asdict(doubt), "hints": doubt.hints.to_dict(), "alternative": doubt.alternative}
                for doubt in self.doubts
            ],
            "sections": [asdict(section) for section in self.sections],
            "pieces": [asdict(piece) for piece in self.pieces],
            "tempo_map": [dict(vars(segment)) for segment in self.tempo_map()],
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "Rhythm":
        """The reverse of `to_dict`. Only "beats" is needed."""
        try:
            if content.get("version", VERSION) > VERSION:
                raise InvalidValueError("a rhythm from a newer musicality; upgrade to read it")
            return cls(
                content["beats"],
                content.get("positions"),
                content.get("counts"),
                content.get("confidence"),
                doubts=[
                    Doubt(d["start"], d["end"], d["kind"], Hints.from_dict(d["hints"]))
                    for d in content.get("doubts") or ()
                ],
                sections=_read_records(Section, content.get("sections")),
                pieces=_read_records(Piece, content.get("pieces")),
            )
        except InvalidValueError:
            raise
        except KeyError as error:
            raise InvalidValueError(f"not a rhythm: {error} is missing") from error
        except (AttributeError, TypeError, ValueError, OverflowError) as error:
            raise InvalidValueError(f"not a rhythm: {error}") from error

    def __repr__(self) -> str:
        span = f" from {self.beats[0]:.1f} to {self.beats[-1]:.1f} s" if len(self.beats) else ""
        facts = (
            f"{len(self.beats)} beats{span}",
            self.tempo and f"{self.tempo:.2f} BPM",
            self.meter and f"bars of {self.meter}",
            len(self.pieces) > 1 and f"{len(self.pieces)} pieces",
            self.sections and f"{len(self.sections)} sections",
            self.confidence is not None and f"confidence {self.confidence:.2f}",
            self.doubts and f"{len(self.doubts)} doubts",
        )
        return f"<Rhythm: {', '.join(str(fact) for fact in facts if fact)}>"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Rhythm):
            return NotImplemented
        pairs = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        return all(np.array_equal(a, b) if isinstance(a, np.ndarray) else a == b for a, b in pairs)

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, so that a copy from a worker process is read-only too.
        return partial(Rhythm, **{f.name: getattr(self, f.name) for f in fields(self)}), ()


def with_beats(rhythm: Rhythm, chosen: Bools | Ints | slice) -> Rhythm:
    """Only the chosen beats, with their labels."""
    columns = ("beats", "positions", "counts")
    return rhythm.replace(**{name: getattr(rhythm, name)[chosen] for name in columns})


def join_pieces(parts: Sequence[Rhythm]) -> Rhythm:
    """One rhythm from those of the pieces, each of which ends where the next starts, or before.

    Its confidence is their mean, by length. The caller orders the doubts, so none are kept.
    """
    if not parts:
        return Rhythm(confidence=0.0)
    pieces, sections = [], []
    starts = [*(part.pieces[0].start for part in parts[1:]), math.inf]
    for part, end in zip(parts, starts, strict=True):
        pieces.append(dataclasses.replace(part.pieces[0], end=min(part.pieces[0].end, end)))
        sections += [
            dataclasses.replace(s, end=min(s.end, end)) for s in part.sections if s.start < end
        ]
    lengths = np.array([piece.end - piece.start for piece in pieces])
    confidence = lengths / lengths.sum() @ [piece.confidence or 0 for piece in pieces]
    return Rhythm(
        np.concatenate([part.beats for part in parts]),
        np.concatenate([part.positions for part in parts]),
        np.concatenate([part.counts for part in parts]),
        min(confidence, 1),
        sections=sections,
        pieces=pieces,
    )


def as_bars_and_counts(rhythm: Rhythm) -> Rhythm:
    """Dance sets count 1-8 in the position column. That is two bars of 4, and their counts."""
    if rhythm.counts.any() or not holds_counts(rhythm.positions):
        return rhythm
    return rhythm.replace(
        positions=positions_from_counts(rhythm.positions), counts=rhythm.positions
    )


def _read_records(kind: Any, entries: Iterable[Mapping[str, Any]] | None) -> list[Any]:
    """Keys from a later release are passed over."""
    names = [field.name for field in fields(kind)]
    return [kind(**{n: entry[n] for n in names if n in entry}) for entry in entries or ()]


def _labels(name: str, values: ArrayLike | None, length: int) -> Ints:
    given = np.zeros(length) if values is None else np.asarray(values, dtype=np.float64)
    if given.shape != (length,):
        raise InvalidValueError(f"{name} must have one value for each of the {length} beats")
    if not ((given >= 0) & (given < 2**31) & (given == np.round(given))).all():
        raise InvalidValueError(f"{name} must be whole numbers, 0 or more")
    return _read_only(given.astype(np.intp))


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
