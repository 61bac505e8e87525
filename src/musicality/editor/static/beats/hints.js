// Corrections as hints for the tracker, and its answer merged with the person's work.

import { differingBeats } from "./differences.js";
import { SAME_BEAT_SECONDS, indexFrom, marksOf, nearest, periodAt } from "./grid.js";
import { prevailingMeter, tempoOf } from "./rules.js";

// Beats this close are one beat, and the person's time for it stays.
const UNMOVED_SECONDS = 0.035;
const SAME_TEMPO = 0.1;

/** Lists of times add up, and any other hint of `newer` wins. */
export function joinedHints(older, newer) {
  const hints = { ...older };
  if (newer.bpm || newer.exact_bpm) for (const name of ["bpm", "exact_bpm", "min_bpm", "max_bpm"]) delete hints[name];
  for (const [name, value] of Object.entries(newer)) {
    hints[name] = Array.isArray(value) && name !== "sections" ? [...new Set([...hints[name] ?? [], ...value])] : value;
  }
  return hints;
}

/** Those of `hints` that `beats` still bear out, since a later edit may have overruled one. */
export function standingHints(beats, hints) {
  const at = (time) => beats[nearest(beats, time, SAME_BEAT_SECONDS)];
  const hasTempo = (bpm) => Math.abs(tempoOf(beats) / bpm - 1) <= SAME_TEMPO;
  const tests = {
    beats: at,
    downbeats: (time) => at(time)?.position === 1,
    count_ones: (time) => at(time)?.count === 1,
    bpm: hasTempo,
    exact_bpm: hasTempo,
    min_bpm: (bpm) => tempoOf(beats) >= bpm,
    max_bpm: (bpm) => tempoOf(beats) <= bpm,
    meter: (meter) => prevailingMeter(beats) === meter,
  };
  return Object.fromEntries(Object.entries(hints).flatMap(([name, value]) => {
    const holds = tests[name] ?? (() => true);
    const left = Array.isArray(value) ? value.filter(holds) : holds(value) && value;
    return left && left.length !== 0 ? [[name, left]] : [];
  }));
}

/** All that the tracker is told: the marked 1s of `beats`, and the other `hints`. */
export const allHints = (beats, hints) => joinedHints(marksOf(beats), hints);

/** The stretches in which a person has changed `tracked`, the tracker's own beats. */
export const fixesIn = (beats, tracked) => differingBeats(beats, tracked, UNMOVED_SECONDS);

/**
 * `beats` with the `tracked` ones in their place within `passages`, but not within `fixes`.
 * Marked beats stay too, and so do those at the times in `placed`.
 */
export function withTracked(beats, tracked, passages, fixes, placed = []) {
  const covered = (list, stretches) => {
    const inside = new Uint8Array(list.length);
    for (const { start, end } of stretches) inside.fill(1, indexFrom(list, start), indexFrom(list, end));
    return inside;
  };
  const openIn = (list) => {
    const fixed = covered(list, fixes);
    return covered(list, passages).map((inside, index) => inside && !fixed[index]);
  };
  const [ourOpen, theirOpen] = [openIn(beats), openIn(tracked)];
  const pinned = new Set(placed.map((time) => nearest(beats, time, SAME_BEAT_SECONDS)));
  const kept = beats.flatMap((beat, index) => {
    if (!ourOpen[index]) return [beat];
    const stays = beat.mark || pinned.has(index);
    const twin = tracked[nearest(tracked, beat.time, stays ? SAME_BEAT_SECONDS : UNMOVED_SECONDS)];
    if (!twin || (beat.mark && twin.position !== 1)) return stays ? [beat] : [];
    return [{ ...beat, position: twin.position, count: twin.count }];
  });
  const added = tracked.filter(({ time }, index) => theirOpen[index] && nearest(kept, time, 0.6 * periodAt(tracked, index)) < 0);
  return [...kept, ...added].sort((a, b) => a.time - b.time);
}
