"""Ways of playing and producing a piece. Each is a range to draw from, not one sound."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Style:
    """The settings that are chances are from 0 to 1."""

    drumless: float = 0.22
    real_drummer: float = 0.22
    distorted: float = 0.1
    swung: float = 0.14
    """For a piece in straight eighths."""
    by_machine: float = 1.0
    """Scales the chance of exact timing."""
    rubato: float = 0.55
    """For a piece without drums."""
    looseness: float = 1.0
    drum_decibels: float = 1.0
    wash: bool = False
    """Open cymbals, a shouted voice and hard limiting, which leave little between the onsets."""
    orchestral: bool = False
    """Soft attacks, wide dynamics and a distant microphone."""


STYLES = {
    "varied": Style(),
    "loud": Style(drumless=0.02, distorted=0.65, by_machine=0.6, drum_decibels=-2, wash=True),
    "live": Style(
        drumless=0.15,
        real_drummer=0.45,
        distorted=0.02,
        by_machine=0,
        rubato=0.25,
        looseness=1.6,
        drum_decibels=-6,
    ),
    "club": Style(drumless=0, real_drummer=0, distorted=0, by_machine=3, swung=0),
    "ballroom": Style(drumless=0.04, real_drummer=0, distorted=0, drum_decibels=-3, swung=0),
    "concert": Style(
        drumless=1, real_drummer=0, by_machine=0, rubato=0.8, looseness=1.4, orchestral=True
    ),
}
