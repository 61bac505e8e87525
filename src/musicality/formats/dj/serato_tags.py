"""The bytes of Serato's beat grid tag and its two cue tags.

A grid is a list of markers, each but the last with a whole number of beats up to the next.
Cue entries that are there already keep their bytes.

So unlike Rekordbox's, the grid cannot jump, and the markers' times set the tempo between them.
"""

import math
import re
import struct
from itertools import pairwise

import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.audio.mp3 import from_seven_bits
from musicality.errors import UnreadableError
from musicality.formats.dj.cues import PADS, Cue, hot_cues
from musicality.formats.dj.tags.containers import Tags
from musicality.formats.dj.tags.flac_mp4 import Mp4Tags, from_base64, to_base64
from musicality.formats.dj.tags.id3 import to_seven_bits
from musicality.formats.dj.tags.splicing import check_parts
from musicality.rhythm import Rhythm
from musicality.rhythm.bars import numbered_beats
from musicality.rhythm.pauses import beats_spanned
from musicality.rhythm.segments import Segment, fit_bar_grid

GRID = "Serato BeatGrid"
_GRID_VERSION = b"\1\0"
_NUDGE_SECONDS = 0.0002

MARKERS = "Serato Markers2"
# The older tag repeats the first five pads, and overrules the newer even where it has no cue.
_OLD_MARKERS = "Serato Markers_"
_OLD_PADS, _OLD_HEADER, _OLD_ENTRY = 5, 6, 22
_OLD_LONGEST_MS = (1 << 24) - 1
_MARKERS_VERSION = b"\1\1"
_SHORTEST_TAG = 470
_ENTRY = re.compile(rb"([^\0]+)\0(.{4})", re.DOTALL)
_CUE = struct.Struct(">xBIx3s2x")

Entry = tuple[bytes, bytes]
"""A name and a body."""


def grid_tag(rhythm: Rhythm, max_error: float, mixxx_start: float = 0) -> tuple[bytes, float]:
    """The tag, and the tempo to list the song under. Mixxx takes `mixxx_start` for 0 s."""
    segments = fit_bar_grid(rhythm, max_error)
    if len(segments) == 1:
        return _tag([], _only_marker(segments[0], mixxx_start), segments[0].bpm), segments[0].bpm
    spans = beats_spanned(rhythm.beats)
    times, steps = rhythm.beats, np.concatenate([[0], np.cumsum(spans)])
    meters, positions = numbered_beats(rhythm.positions, spans)
    downbeats = positions == 1
    # The bar lines start afresh at a marker, so one must follow each bar that breaks the count.
    required = np.zeros(len(times), bool)
    starts = np.flatnonzero(downbeats)
    required[starts] = np.diff(steps[starts], prepend=-np.inf) != meters[starts]
    # Times are stored as 32-bit floats.
    error = max(0.0, max_error - float(np.spacing(np.float32(times[-1]))))
    knots = [0]
    while knots[-1] < len(times) - 1:
        knots.append(_next_knot(knots[-1], times, steps, downbeats, required, error))
    if len(knots) > 2 and not downbeats[0]:  # The grid runs backwards too, and may cover a pickup.
        first, second = knots[1:3]
        period = (times[second] - times[first]) / (steps[second] - steps[first])
        drawn = times[first] - (steps[first] - steps[:first]) * period
        knots = knots[1:] if np.abs(drawn - times[:first]).max() <= error else knots
    *inner, (last, beats) = ((times[a], int(steps[b] - steps[a])) for a, b in pairwise(knots))
    inner = [(time + _nudge(time - mixxx_start), count) for time, count in inner]
    bpm = 60 * beats / (times[-1] - last)
    return _tag(inner, last, bpm), rhythm.tempo or bpm


def marker_count(tag: bytes) -> int:
    return int.from_bytes(tag[2:6])


def without_padding(tag: bytes) -> bytes:
    """A grid that was stored as text reads back a byte too long."""
    return tag[: 7 + 8 * marker_count(tag)]


def same_grid(first: bytes, second: bytes) -> bool:
    """The byte after the markers has no known meaning."""
    length = 6 + 8 * marker_count(first)
    return first[:length] == second[:length]


def _only_marker(segment: Segment, mixxx_start: float) -> float:
    """Mixxx imports the lines from 0 s up to the last marker, and discards fewer than two."""
    period = 60 / segment.bpm
    while segment.start - mixxx_start < period - _NUDGE_SECONDS / 2:
        segment = segment.moved(segment.meter)
    return segment.start + _nudge(math.remainder(segment.start - mixxx_start, period))


def _nudge(line: float) -> float:
    """Mixxx discards a grid with a line at exactly 0 s, so such a line goes a few samples later."""
    return _NUDGE_SECONDS if abs(line) < _NUDGE_SECONDS / 2 else 0


def _next_knot(
    start: int, times: Floats, steps: Ints, downbeats: Bools, required: Bools, error: float
) -> int:
    """The furthest downbeat that an even grid from `start` can reach, or else the furthest beat."""
    shortest, longest, best = 0.0, np.inf, start + 1
    for beat in range(start + 1, len(times)):
        seconds, count = times[beat] - times[start], steps[beat] - steps[start]
        is_reached = shortest <= seconds / count <= longest
        if is_reached and (downbeats[beat] or not downbeats[best] or beat == len(times) - 1):
            best = beat
        shortest = max(shortest, (seconds - error) / count)
        longest = min(longest, (seconds + error) / count)
        if shortest > longest or required[beat] or (downbeats[beat] and not downbeats[start]):
            break
    return best


def _tag(inner: list[tuple[float, int]], last: float, bpm: float) -> bytes:
    markers = [*(struct.pack(">fI", *marker) for marker in inner), struct.pack(">ff", last, bpm)]
    return _GRID_VERSION + len(markers).to_bytes(4) + b"".join(markers) + b"\0"


def is_locked(tags: Tags) -> bool:
    return any(name == b"BPMLOCK" and any(body) for name, body in read_entries(tags))


def add_cues(tags: Tags, rhythm: Rhythm) -> bool:
    """Put the sections on the free pads. False if that adds nothing."""
    entries, old = read_entries(tags), bytearray(tags.get(_OLD_MARKERS) or b"")
    if old and len(old) < _OLD_HEADER + _OLD_PADS * _OLD_ENTRY:
        raise UnreadableError(f"its tag '{_OLD_MARKERS}' is damaged")
    existing = [_cue(body) for name, body in entries if name == b"CUE"]
    for pad in range(_OLD_PADS if old else 0):
        if (entry := old[_old_place(pad)])[0] == 0:
            existing.append(Cue(from_seven_bits(bytes(entry[1:5])) / 1000, pad=pad))
    # In MP4 the first five pads also need the older tag, which has another layout there.
    pads = PADS[_OLD_PADS:] if isinstance(tags, Mp4Tags) else PADS
    added = [c for c in hot_cues(rhythm, existing, pads) if c.time * 1000 < _OLD_LONGEST_MS]
    if not added:
        return False
    entries = entries or [(b"COLOR", b"\0\xff\xff\xff"), (b"BPMLOCK", b"\0")]
    place = max((i + 1 for i, e in enumerate(entries) if e[0] in (b"COLOR", b"CUE")), default=0)
    for index, cue in enumerate(added):
        assert cue.pad is not None
        ms, colour = round(cue.time * 1000), cue.colour
        body = _CUE.pack(cue.pad, ms, colour.to_bytes(3)) + cue.name.encode() + b"\0"
        entries.insert(place + index, (b"CUE", body))
        if old and cue.pad < _OLD_PADS:
            no_end = b"\x7f" * 5 + b"\0" + b"\x7f" * 5
            old[_old_place(cue.pad)] = (
                b"\0" + to_seven_bits(ms) + no_end + to_seven_bits(colour) + b"\1\0"
            )
    content = b"".join(name + b"\0" + len(body).to_bytes(4) + body for name, body in entries)
    text = _MARKERS_VERSION + to_base64(_MARKERS_VERSION + content + b"\0") + b"\0"
    tags.put(MARKERS, text.ljust(_SHORTEST_TAG, b"\0"))
    if old:
        tags.put(_OLD_MARKERS, bytes(old))
    return True


def read_entries(tags: Tags) -> list[Entry]:
    tag = tags.get(MARKERS)
    if tag is None:
        return []
    content = from_base64(tag[2:].partition(b"\0")[0])
    if not tag.startswith(_MARKERS_VERSION) or content[:2] not in (_MARKERS_VERSION, b""):
        raise UnreadableError(f"its tag '{MARKERS}' is of an unknown version")
    entries: list[Entry] = []
    at = len(_MARKERS_VERSION)
    while content[at : at + 1].strip(b"\0"):
        match = _ENTRY.match(content, at)
        if not match or (at := match.end() + int.from_bytes(match[2])) > len(content):
            raise UnreadableError(f"its tag '{MARKERS}' is damaged")
        entries.append((match[1], content[match.end() : at]))
        check_parts(len(entries))
    return entries


def _cue(body: bytes) -> Cue:
    if len(body) < _CUE.size:
        raise UnreadableError(f"its tag '{MARKERS}' is damaged")
    pad, ms, _ = _CUE.unpack_from(body)
    return Cue(ms / 1000, pad=pad)


def _old_place(pad: int) -> slice:
    return slice(_OLD_HEADER + pad * _OLD_ENTRY, _OLD_HEADER + (pad + 1) * _OLD_ENTRY)
