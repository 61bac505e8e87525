"""A picture of the song: spectrogram, activations, numbered beats and the tempo curve."""

import colorsys
import io
import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from musicality.arrays import Floats, Ints
from musicality.audio import decode_file, to_mono
from musicality.formats.options import SongOptions
from musicality.formats.song import SongDetails, as_text, describe_song
from musicality.network import features
from musicality.rhythm import Piece, Rhythm, Section
from musicality.rhythm.pauses import beats_spanned

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from musicality.network.activations import Activations


_WIDTH_INCHES, _DPI = 16, 110
_ROW_SECONDS = 30
_MOST_ROWS = 12
_MOST_LABELS_IN_A_ROW = 130
_MOST_COLUMNS_IN_A_ROW = 2000
_MOST_DESCRIBED_PIECES = 8
_BEAT_COLOUR, _ONE_COLOUR = "#0072b2", "#d55e00"
_LOG_POWER_RANGE = 14


def write(rhythm: Rhythm, options: SongOptions) -> bytes:
    return png(draw(rhythm, options))


def png(figure: "Figure") -> bytes:
    output = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .* missing|Matplotlib currently does not")
        figure.savefig(output, format="png", metadata={"Title": figure.get_label()})
    return output.getvalue()


def draw(rhythm: Rhythm, options: SongOptions) -> "Figure":
    from matplotlib.figure import Figure

    song = describe_song(rhythm, options.audio, options.title)
    song = replace(song, artist=as_text(options.artist or song.artist))
    labels, activations = options.labels(rhythm), options.activations
    seconds = max(song.seconds, len(activations.beat) / activations.fps if activations else 0, 1)
    rows = min(math.ceil(seconds / _ROW_SECONDS - 0.2) or 1, _MOST_ROWS)
    span = seconds * 1.002 / rows
    pooling = math.ceil(span * features.FPS / _MOST_COLUMNS_IN_A_ROW)
    spectrogram = _spectrogram(options, pooling)
    heights = [0.5 if spectrogram is None else 1.2, *([0.55] if activations else [])]
    form = [0.6, 0.6] if rhythm.sections else []
    ratios = form + [*heights, 0.55] * rows + [1.5]  # Each row ends in a gap.
    figure = Figure(figsize=(_WIDTH_INCHES, sum(ratios) + 1.2), dpi=_DPI)
    margin = 1 / figure.get_figheight()
    cells = figure.add_gridspec(
        len(ratios),
        height_ratios=ratios,
        left=0.05,
        right=0.99,
        top=1 - 0.7 * margin,
        bottom=0.5 * margin,
        hspace=0,
    )
    if form:
        _draw_form(figure.add_subplot(cells[0]), rhythm.sections, seconds)
    for row in range(rows):
        first = len(form) + row * (len(heights) + 1)
        panels = [figure.add_subplot(cells[first + index]) for index in range(len(heights))]
        limits = (row * span, (row + 1) * span)
        _draw_spectrogram(panels[0], spectrogram, features.FPS / pooling, limits)
        _draw_beats(panels[0], rhythm.beats, labels, limits)
        _draw_sections(panels[0], rhythm.sections, limits)
        if activations:
            _draw_activations(panels[1], activations, limits, legend=row == 0)
            panels[0].tick_params(bottom=False, labelbottom=False)
        for panel in panels:
            _time_axis(panel, limits)
    tempo_panel = figure.add_subplot(cells[-1])
    _draw_tempo(tempo_panel, rhythm)
    _draw_pieces(tempo_panel, rhythm.pieces)
    _time_axis(tempo_panel, (0, rows * span))
    figure.suptitle(_heading(song, rhythm), y=1 - 0.15 * margin, fontsize=14, parse_math=False)
    figure.set_label(song.title)
    return figure


def _heading(song: SongDetails, rhythm: Rhythm) -> str:
    tempo = f"{rhythm.tempo:.2f} BPM" if rhythm.tempo else "no tempo"
    tempo = f"{len(rhythm.pieces)} pieces" if len(rhythm.pieces) > 1 else tempo
    return " \N{MIDDLE DOT} ".join(filter(None, [song.artist[:60], song.title[:100], tempo]))


def _spectrogram(options: SongOptions, pooling: int) -> Floats | None:
    """Log-mel frames, the loudest of each `pooling`, so that memory is bounded by the picture."""
    if options.audio is None:
        return None
    pending, columns = np.zeros((0, features.BANDS), np.float32), []
    for frames in features.stream_log_mel(to_mono(decode_file(options.audio))):
        pending = np.concatenate([pending, frames])
        if whole := len(pending) // pooling * pooling:
            columns.append(pending[:whole].reshape(-1, pooling, features.BANDS).max(axis=1))
            pending = pending[whole:]
    return np.concatenate(columns) if columns else None


def _draw_spectrogram(
    axes: "Axes", spectrogram: Floats | None, rate: float, limits: tuple[float, float]
) -> None:
    axes.set_yticks([])
    first, last = (round(limit * rate) for limit in limits)
    if spectrogram is None or first >= len(spectrogram):
        return
    shown, loudest = spectrogram[first : last + 1], float(spectrogram.max())
    axes.imshow(
        shown.T,
        origin="lower",
        aspect="auto",
        cmap="Greys",
        extent=((first - 0.5) / rate, (first + len(shown) - 0.5) / rate, 0, features.BANDS),
        vmin=max(loudest - _LOG_POWER_RANGE, features.SILENCE),
        vmax=loudest + 1,
    )
    bands = np.searchsorted(features.band_frequencies(), [200, 1000, 5000])
    axes.set_yticks(bands, ["200 Hz", "1 kHz", "5 kHz"], fontsize=8)


def _draw_beats(axes: "Axes", beats: Floats, labels: Ints, limits: tuple[float, float]) -> None:
    shown = (beats >= limits[0]) & (beats < limits[1])
    if shown.sum() > _MOST_LABELS_IN_A_ROW:
        shown &= labels == 1
    beats, labels = beats[shown], labels[shown]
    colours = np.where(labels == 1, _ONE_COLOUR, _BEAT_COLOUR).tolist()
    across = axes.get_xaxis_transform()
    # Plain beats get a short mark, which leaves their onsets in view.
    axes.vlines(beats, np.where(labels == 1, 0, 0.8), 1, colours, lw=1.2, transform=across)
    if len(beats) <= _MOST_LABELS_IN_A_ROW:
        for time, label, colour in zip(beats, labels.tolist(), colours, strict=True):
            text = str(label or "")
            axes.text(
                time, 1.02, text, color=colour, size=9, ha="center", va="bottom", transform=across
            )


def _colours(sections: Sequence[Section]) -> dict[str, tuple[float, float, float]]:
    """One for each label. Steps of the golden angle never come back to a hue."""
    labels = dict.fromkeys(section.label for section in sections)
    return {
        label: colorsys.hls_to_rgb((0.56 + 0.382 * number) % 1, 0.82 - 0.1 * (number // 5 % 2), 0.7)
        for number, label in enumerate(labels)
    }


def _draw_form(axes: "Axes", sections: Sequence[Section], seconds: float) -> None:
    """The whole song in one row."""
    colours = _colours(sections)
    for section in sections:
        axes.axvspan(
            section.start, section.end, facecolor=colours[section.label], edgecolor="black"
        )
        letters = int(170 * (section.end - section.start) / seconds)
        text = "\n".join(part[:letters] for part in (section.label, section.name or "") if part)
        middle = (section.start + section.end) / 2
        axes.text(middle, 0.5, text, ha="center", va="center", size=10, parse_math=False)
    axes.set_yticks([])
    _time_axis(axes, (0, seconds))


def _draw_sections(axes: "Axes", sections: Sequence[Section], limits: tuple[float, float]) -> None:
    """A band along the foot of the spectrogram, in one colour for each label."""
    colours, across = _colours(sections), axes.get_xaxis_transform()
    for section in sections:
        start, end = max(section.start, limits[0]), min(section.end, limits[1])
        if end - start > 0.01 * (limits[1] - limits[0]):
            colour = colours[section.label]
            axes.axvspan(start, end, 0, 0.17, facecolor=colour, edgecolor="black", zorder=3)
            bars = f"{section.bars} bars" if section.bars and start == section.start else ""
            text = f" {section.text[:30]}  {bars}"
            style: dict[str, Any] = {"size": 10, "va": "center", "parse_math": False}
            axes.text(start, 0.08, text, transform=across, zorder=4, clip_on=True, **style)


def _draw_activations(
    axes: "Axes", activations: "Activations", limits: tuple[float, float], legend: bool
) -> None:
    first, last = (round(limit * activations.fps) for limit in limits)
    curves = {
        "beat": (activations.beat, _BEAT_COLOUR),
        "downbeat": (activations.downbeat, _ONE_COLOUR),
    }
    for name, (curve, colour) in curves.items():
        if curve is not None:
            shown = curve[first : last + 1]
            times = (first + np.arange(len(shown))) / activations.fps
            axes.plot(times, shown, color=colour, lw=0.9, label=f"{name} activation")
    axes.set_ylim(0, 1.1)
    axes.set_yticks([0, 1], ["0", "1"], fontsize=8)
    if legend:
        axes.figure.legend(loc="upper right", ncols=2, frameon=False, fontsize=9)


def _draw_tempo(axes: "Axes", rhythm: Rhythm) -> None:
    axes.set_ylabel("tempo (BPM)")
    axes.grid(axis="y", alpha=0.3)
    if not (tempo := rhythm.tempo):
        axes.set_yticks([])
        return
    beats = rhythm.beats
    intervals = np.where(beats_spanned(beats) > 1, np.nan, np.diff(beats))
    middles = (beats[1:] + beats[:-1]) / 2
    axes.plot(middles, 60 / intervals, ".", color="0.6", ms=3, label="each beat")
    if len(intervals) >= 4:
        mean = np.full(4, 0.25)
        times, periods = (np.convolve(values, mean, "valid") for values in (middles, intervals))
        axes.plot(times, 60 / periods, color=_BEAT_COLOUR, label="over four beats")
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, tempo - 5), max(high, tempo + 5))
    axes.legend(loc="best", ncols=2, frameon=False, fontsize=9)


def _draw_pieces(axes: "Axes", pieces: Sequence[Piece]) -> None:
    """Shade each song of an album or a mix, and head it with its number, tempo and confidence."""
    for number, piece in enumerate(pieces if len(pieces) > 1 else (), 1):
        axes.axvspan(piece.start, piece.end, color=("0.85", "0.93")[number % 2], zorder=0)
        text = f" {number}"
        if len(pieces) <= _MOST_DESCRIBED_PIECES and piece.tempo and piece.confidence is not None:
            text += f": {piece.tempo:.1f} BPM, {piece.confidence:.0%} sure"
        axes.text(
            piece.start, 1.02, text, size=9, va="bottom", transform=axes.get_xaxis_transform()
        )


def _time_axis(axes: "Axes", limits: tuple[float, float]) -> None:
    axes.set_xlim(*limits)
    axes.locator_params(axis="x", integer=True, steps=[1, 2, 3, 5, 6, 10])
    axes.xaxis.set_major_formatter(lambda time, _: f"{time // 60:.0f}:{time % 60:02.0f}")
    axes.tick_params(axis="x", labelsize=8)
