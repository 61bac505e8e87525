"""The kinds of generated piece, in the styles and meters that MIDI collections lack."""

from collections.abc import Callable

from musicality.corpus.classical import chamber, symphonic
from musicality.corpus.dance import club, latin, two_beat
from musicality.corpus.grooves import (
    band_groove,
    compound,
    machine_groove,
    metronome,
    odd_groove,
    rapped,
    shuffle,
)
from musicality.corpus.jazz import blues, swing
from musicality.corpus.score import Random, Score


def _sketch(random: Random, seconds: float) -> Score:
    styles = (machine_groove, band_groove, swing, chamber, metronome)
    return styles[random.choice(len(styles), p=[0.24, 0.22, 0.24, 0.26, 0.04])](random, seconds)


def _machine(random: Random, seconds: float) -> Score:
    if random.random() < 0.3:
        return metronome(random, seconds)
    if random.random() < 0.15:
        return swing(random, seconds, bare_chance=1)
    return machine_groove(random, seconds)


SKETCHES: dict[str, Callable[[Random, float], Score]] = {
    "sketch": _sketch,
    "groove": band_groove,
    "machine": _machine,
    "odd": odd_groove,
    "shuffle": shuffle,
    "compound": compound,
    "swing": swing,
    "blues": blues,
    "rap": rapped,
    "chamber": chamber,
    "symphonic": symphonic,
    "club": club,
    "latin": latin,
    "two-beat": two_beat,
}
"""Each makes a piece of at least so many seconds."""
