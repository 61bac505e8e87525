"""The kinds of generated piece, in the styles and meters that MIDI collections lack."""

from collections.abc import Callable

from musicality.corpus import dance, grooves
from musicality.corpus.arrange import in_odd_eighths
from musicality.corpus.jazz import swing
from musicality.corpus.score import Random, Score


def _band(random: Random, seconds: float) -> Score:
    return grooves.groove(random, seconds, int(random.choice([4] * 16 + [3, 5, 7, 6])), False)


def _machine(random: Random, seconds: float) -> Score:
    if random.random() < 0.3:
        return grooves.metronome(random, seconds)
    if random.random() < 0.15:
        return swing(random, seconds, bare=True)
    meter = int(random.choice([4] * 8 + [3, 3, 5, 5, 7, 7, 6, 2]))
    return grooves.groove(random, seconds, meter, True)


def _odd(random: Random, seconds: float) -> Score:
    is_synthetic = random.random() < 0.7
    if random.random() < 0.35:
        in_four = grooves.groove(random, 1.5 * seconds, 4, is_synthetic, (85, 160))
        return in_odd_eighths(random, in_four)
    meter = int(random.choice([5, 5, 5, 7, 7, 7, 3, 6, 4, 4]))
    return grooves.groove(random, seconds, meter, is_synthetic, (70, 215))


SKETCHES: dict[str, Callable[[Random, float], Score]] = {
    "groove": _band,
    "machine": _machine,
    "odd": _odd,
    "shuffle": dance.shuffle,
    "compound": grooves.compound,
    "arpeggios": grooves.arpeggios,
    "swing": swing,
    "blues": grooves.blues,
    "rap": grooves.rapped,
    "club": dance.club,
    "latin": dance.latin,
    "two-beat": dance.two_beat,
}
"""Each makes a piece of at least so many seconds."""
