"""What is wrong with the beats, and which fault is to blame for each miss and each extra beat."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from musicality.arrays import Bools, Floats, Ints
from musicality.evaluation.alignment import Alignment
from musicality.evaluation.findings import Fault, Finding, spans_of, stretches, where
from musicality.metrics.matching import TOLERANCE, nearest
from musicality.rhythm.tempo import fit_tempo

# Misses are worth a finding if they cost this much beat F, or come this many in a row.
_NOTABLE_COST = 0.05
_NOTABLE_RUN = 6


@dataclass(frozen=True)
class BeatFaults:
    findings: list[Finding]
    states: Ints
    """The `Fault` in force at each reference beat."""
    errors: Ints
    """The `Fault` behind each missed and each extra beat."""
    found: Bools
    """Which estimated beats hit a reference beat."""


def unmatched(reference: Floats, estimate: Floats) -> tuple[Bools, Bools]:
    """The missed reference beats and the extra estimated ones, as the F-measure sees them."""
    from mir_eval import util

    pairs = np.array(util.match_events(reference, estimate, TOLERANCE), int).reshape(-1, 2)
    missed, extra = np.ones(len(reference), bool), np.ones(len(estimate), bool)
    missed[pairs[:, 0]] = extra[pairs[:, 1]] = False
    return missed, extra


def find_beat_faults(reference: Floats, estimate: Floats, alignment: Alignment) -> BeatFaults:
    """`estimate` is without its latency. Neither side is empty."""
    missed, extra = unmatched(reference, estimate)
    index = np.arange(len(reference), dtype=np.float64)
    closest = nearest(index, alignment.places)
    covered = np.abs(alignment.places[closest] - index) <= alignment.steps[closest] / 2 + 0.3
    steps = np.where(covered, alignment.steps[closest], 1)
    off_beat = covered & alignment.off_beat[closest] & missed

    # Double tempo alone misses no beat and half tempo adds none, so those have another cause.
    states = np.select(
        [missed & (steps == 0.5), steps != 1, off_beat, missed],
        [Fault.LOST, _tempo_faults(steps), Fault.OFF_BEAT, Fault.LOST],
    )
    beyond = (alignment.places < -0.5) | (alignment.places > len(reference) - 0.5)
    beside_a_miss = missed[nearest(alignment.places, index)]
    causes = np.select(
        [beyond, alignment.off_beat, alignment.steps % 1 != 0, beside_a_miss],
        [Fault.EXTRA_BEATS, Fault.OFF_BEAT, _tempo_faults(alignment.steps), Fault.LOST],
        Fault.EXTRA_BEATS,
    )
    errors = np.concatenate([states[missed], causes[extra]])
    costs = np.bincount(errors, minlength=len(Fault)) / (len(reference) + len(estimate))

    findings = list(_tempo_findings(reference, steps))
    if off_beat.any():
        findings.append(_off_beat_finding(reference, off_beat, alignment))
    if alignment.latency:
        findings.append(_latency_finding(reference, alignment.latency))
    # Half tempo skips beats anyway, so there only an estimate on no beat shows that it is lost.
    astray = (extra & (causes == Fault.LOST))[closest]
    lost = np.where(steps >= 2, astray, states == Fault.LOST)
    if _is_notable(lost, costs[Fault.LOST]):
        findings.append(_lost_finding(reference, estimate, lost, covered, steps))
    added = extra & (causes == Fault.EXTRA_BEATS)
    if _is_notable(added, costs[Fault.EXTRA_BEATS]):
        spans = spans_of(estimate + alignment.latency, added)
        text = f"Extra beats: {added.sum()} where the reference has none, {where(spans, 0)}"
        findings.append(Finding(Fault.EXTRA_BEATS, text, spans))
    return BeatFaults(findings, states, errors, ~extra)


def _tempo_faults(steps: Floats) -> Ints:
    return np.select(
        [steps == 0.5, steps == 2], [Fault.DOUBLE_TEMPO, Fault.HALF_TEMPO], Fault.TEMPO_RATIO
    )


def _is_notable(marked: Bools, cost: float) -> bool:
    longest = max((stop - start for start, stop in stretches(marked)), default=0)
    return longest >= _NOTABLE_RUN or (longest > 0 and cost >= _NOTABLE_COST)


def _tempo_findings(reference: Floats, steps: Floats) -> Iterator[Finding]:
    for step in np.unique(steps[steps != 1]):
        fraction = Fraction(float(step)).limit_denominator(4)
        ratio = f"{fraction.denominator}:{fraction.numerator}"
        fault = Fault(int(_tempo_faults(step)))
        name = f"Tempo at {ratio}" if fault is Fault.TEMPO_RATIO else fault.to_dict()["title"]
        here = steps == step
        spans = spans_of(reference, here)
        text = f"{name} {where(spans, here.mean())}"
        if bpm := fit_tempo(reference[here]):
            text += f" ({bpm / step:.0f} BPM for {bpm:.0f})"
        yield Finding(fault, text, spans, {"ratio": ratio})


def _off_beat_finding(reference: Floats, off_beat: Bools, alignment: Alignment) -> Finding:
    spans = spans_of(reference, off_beat)
    text = f"On the off-beat {where(spans, off_beat.mean())}"
    phase = float(np.median(alignment.places[alignment.off_beat] % 1))
    beyond_ms = round(1000 * (phase - 0.5) * float(np.median(np.diff(reference))))
    if abs(beyond_ms) >= 25:
        side = "after" if beyond_ms > 0 else "before"
        text += f", {abs(beyond_ms)} ms {side} the midpoint (swing, or a latency)"
    return Finding(Fault.OFF_BEAT, text, spans, {"phase": round(phase, 3)})


def _latency_finding(reference: Floats, latency: float) -> Finding:
    ms = round(1000 * latency)
    text = f"Constant latency: {abs(ms)} ms {'late' if ms > 0 else 'early'}"
    spans = spans_of(reference, np.ones(len(reference), bool))
    return Finding(Fault.LATENCY, text, spans, {"latency_ms": ms})


def _lost_finding(
    reference: Floats, estimate: Floats, lost: Bools, covered: Bools, steps: Floats
) -> Finding:
    spans = spans_of(reference, lost)
    place = where(spans, lost.mean())
    if covered[lost].mean() < 0.1:
        return Finding(Fault.LOST, f"Loses the beat: no beats {place}", spans)
    text = f"Drifts or loses the beat {place}"
    true_bpm, bpm = fit_tempo(reference), fit_tempo(estimate)
    if true_bpm and bpm and (steps == 1).all() and abs(bpm / true_bpm - 1) > 0.02:
        text += f" ({bpm:.0f} BPM for {true_bpm:.0f})"
    if _is_notable(silent := lost & ~covered, 0):
        text += f", with no beats {where(spans_of(reference, silent), 0)}"
    return Finding(Fault.LOST, text, spans)
