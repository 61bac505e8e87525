// What a numbering must be to make sense. Every edit passes through here before it is saved.
//
// Without a gap between them, each position is one more than the last, or a 1; and no bar has a
// single beat. Counts go up with the positions, and a bar starts the count or carries it on.

import { BAR, barAt, barsOf, followsGap } from "./grid.js";
import { fitsInCount } from "./numbering.js";
import { countLength } from "./rules.js";

/** `edited` with a possible numbering. What was already odd in `before` is its author's choice. */
export function settled(before, edited) {
  const odd = mended(before, new Set()).filter((beat, index) => !sameLabels(beat, before[index]));
  return mended(edited, new Set(odd.map((beat) => beat.time)));
}

const knownBreaks = new WeakMap();

/** The times at which the count starts again before it is complete. */
export function countBreaks(beats) {
  if (knownBreaks.has(beats)) return knownBreaks.get(beats);
  const breaks = barsOf(beats).flatMap((bar, index, bars) => {
    const [last, first] = [beats[bar.start - 1], beats[bar.start]];
    const early = first.count === 1 && last?.count && last.count < countLength(bars[index - 1].meter);
    return early && !followsGap(beats, bar.start) ? [first.time] : [];
  });
  knownBreaks.set(beats, breaks);
  return breaks;
}

const sameLabels = (a, b) => a.position === b.position && a.count === b.count;

function mended(beats, spared) {
  // Some annotations mark their downbeats and nothing else.
  const onlyOnes = beats.every((beat) => beat.position <= 1);
  return onlyOnes && beats.every((beat) => !beat.count) ? beats : withPossibleCounts(withPossibleBars(beats, spared), spared);
}

function withPossibleBars(beats, spared) {
  const next = [...beats];
  const joined = (index) => next[index - 1]?.position > 0 && next[index]?.position > 0 && !followsGap(beats, index);
  const renumber = (index, position) => {
    if (!spared.has(next[index].time)) next[index] = { ...next[index], position, mark: 0 };
  };
  for (let index = 0; index < next.length; index++) {
    const before = next[index - 1]?.position;
    if (next[index].position > 1 && next[index].position !== before + 1 && joined(index)) {
      renumber(index, before >= barAt(beats, index - 1).meter ? 1 : before + 1);
    }
    if (next[index].position !== 1 || next[index + 1]?.position !== 1 || !joined(index + 1)) continue;
    // A beat left over lengthens the bar before it, or is a pickup.
    if (next[index].mark && !next[index + 1].mark) renumber(index + 1, 2);
    else renumber(index, joined(index) ? before + 1 : barAt(beats, index + 1).meter);
  }
  return next;
}

function withPossibleCounts(beats, spared) {
  const next = beats.map((beat) => (beat.count && !beat.position && !spared.has(beat.time) ? { ...beat, count: 0 } : beat));
  for (const { start, end, length } of barsOf(beats)) {
    const counted = length && beats.slice(start, end).find((beat) => beat.count);
    if (!counted) continue;
    const offset = counted.count - counted.position;
    const cutOff = !beats[end]?.position || followsGap(beats, end);
    const fits = cutOff ? [1, 2, 3, 4].some((whole) => whole >= length && fitsInCount(offset, whole)) : fitsInCount(offset, length);
    const carriesOn = !next[start - 1]?.count || followsGap(beats, start) || next[start - 1].count === offset;
    const first = fits && carriesOn ? offset : 0;
    for (let index = start; index < end; index++) {
      const { time, position, count, mark } = beats[index];
      if (spared.has(time) || count === first + position) continue;
      next[index] = { ...beats[index], count: first + position, mark: first ? Math.min(mark, BAR) : mark };
    }
  }
  return next;
}
