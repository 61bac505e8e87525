// @ts-check
// Questions about a list of beats, in order of time. Lists are never changed in place, so undo can
// keep them, and so can the answers.

import { RESTART_BEATS, followsPause, median } from "./rules.js";

/**
 * A position or count of 0 is unknown. A beat that a person tapped, added or moved is `placed`.
 * @typedef {{time: number, position: number, count: number, mark: number, placed?: boolean}} Beat
 * @typedef {{start: number, end: number, length: number, meter: number, number: number}} Bar
 * @typedef {{beats: number[], positions: number[], counts: number[]}} Columns
 */

/** A beat's `mark` says that a person called it a 1: of the bar, or of the count as well. */
export const BAR = 1;
export const EIGHT = 2;
export const SAME_BEAT_SECONDS = 0.07;
/** A beat further than this share of a beat from where one is due is out of step. */
export const OUT_OF_STEP = 0.25;
const IN_STEP = 0.15;

/** The index of the first beat at or after `time`. @template T @param {T[]} beats @param {number} time @param {(beat: T) => number} timeOf */
export function indexFrom(beats, time, timeOf = (/** @type {any} */ beat) => beat.time) {
  let [low, high] = [0, beats.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (timeOf(beats[middle]) < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The index of the nearest beat, or -1 if none is so near. @type {(beats: {time: number}[], time: number, within?: number) => number} */
export function nearest(beats, time, within = Infinity) {
  const after = indexFrom(beats, time);
  const [early, late] = [after - 1, after].map((index) => Math.abs((beats[index]?.time ?? Infinity) - time));
  return beats.length && Math.min(early, late) <= within ? after - Number(early <= late) : -1;
}

/** The index of the last beat that has sounded by `time`, or -1. @type {(beats: Beat[], time: number) => number} */
export const lastHeard = (beats, time) => indexFrom(beats, time + 0.002) - 1;

/** The usual seconds between beats around `index`. @type {(beats: Beat[], index: number) => number} */
export function periodAt(beats, index) {
  const first = Math.max(0, Math.min(index - 6, beats.length - 12));
  const near = beats.slice(first, first + 12);
  return median(near.slice(1).map((beat, before) => beat.time - near[before].time)) ?? 0.5;
}

/** @template T @param {(beats: Beat[]) => T} compute @returns {(beats: Beat[]) => T} */
export function remembered(compute) {
  const known = new WeakMap();
  return (beats) => (known.has(beats) ? known : known.set(beats, compute(beats))).get(beats);
}

/** How far a number is from the nearest whole one. @type {(steps: number) => number} */
export const offWhole = (steps) => Math.abs(steps - Math.round(steps));

/**
 * The beat's length between two beats: that of the tempo just before them, just after them or all
 * around, whichever is nearest. So a change of tempo is no hole.
 * @type {(beats: Beat[], first: number, second: number) => number}
 */
function periodBetween(beats, first, second) {
  const sides = [first - 3, second].filter((from) => beats[from] && beats[from + 3])
    .map((from) => median([0, 1, 2].map((step) => beats[from + step + 1].time - beats[from + step].time)));
  const periods = [periodAt(beats, second), ...sides];
  return Math.max(Math.min(...periods), Math.min(Math.max(...periods), beats[second].time - beats[first].time));
}

/**
 * Each beat's place: how many beats of the tempo around it have gone by since the first. A hole
 * skips places. A beat too many, between two that are in step, has NaN.
 */
export const placesOf = remembered((beats) => {
  const places = beats.map(() => NaN);
  /** @type {number[]} The indices of the beats that have places so far. */
  const kept = [];
  beats.forEach(({ position }, index) => {
    const [last, earlier] = [kept[kept.length - 1], kept[kept.length - 2]];
    const period = last === undefined ? 1 : periodBetween(beats, last, index);
    const stepsFrom = (/** @type {number} */ from, to = index) => (beats[to]?.time - beats[from]?.time) / period;
    const steps = stepsFrom(last);
    const isPassedOver = (/** @type {number} */ ahead) => {
      const onward = stepsFrom(last, index + ahead);
      return onward > 0.5 && offWhole(onward) < IN_STEP && onward < Math.ceil(steps) + 0.5;
    };
    if (last === undefined) places[index] = 0;
    else if (offWhole(steps) > OUT_OF_STEP && (isPassedOver(1) || isPassedOver(2))) return;
    else if (steps < OUT_OF_STEP || (earlier === undefined && steps < 1 - OUT_OF_STEP && offWhole(stepsFrom(index, index + 1)) < IN_STEP)) {
      // Two beats claim one place, which goes to the one that is more in step.
      const witness = earlier ?? index + 1;
      if (!(offWhole(stepsFrom(witness)) < offWhole(stepsFrom(witness, last)))) return;
      [places[index], places[last]] = [places[last], NaN];
      kept.pop();
    } else {
      // Where the time is between two places, as after a fermata, numbers that follow on are believed.
      const followsOn = [1, beats[last].position + Math.sign(position)].includes(position);
      places[index] = places[last] + (offWhole(steps) > OUT_OF_STEP && followsOn ? 1 : Math.max(1, Math.round(steps)));
    }
    kept.push(index);
  });
  // A beat that is only early or late takes the free place beside it.
  beats.forEach(({ time }, index) => {
    const [before, after] = [places[index - 1], places[index + 1]];
    if (!Number.isNaN(places[index]) || !(after - before > 1)) return;
    const steps = Math.round((time - beats[index - 1].time) / periodAt(beats, index));
    places[index] = Math.min(after - 1, before + Math.max(1, steps));
  });
  return places;
});

/** The bars, as ranges of indices. `length` takes in missing beats, and `meter` is the usual length of those around. */
export const barsOf = remembered((beats) => {
  const places = placesOf(beats);
  /** @type {Bar[]} */
  const bars = [];
  beats.forEach(({ position }, index) => {
    if (!position) return;
    const bar = bars.at(-1);
    const skipped = bar ? places[index] - places[bar.end - 1] - (position - bar.length) : 0;
    if (bar && position > bar.length && !(skipped > 1)) Object.assign(bar, { end: index + 1, length: position });
    else bars.push({ start: index, end: index + 1, length: position, meter: 4, number: bar ? bar.number + 1 : Number(position === 1) });
  });
  const lengths = bars.slice(0, -1).map((bar) => bar.length); // The end of the song may cut the last bar off.
  bars.forEach((bar, index) => {
    const near = lengths.slice(Math.max(0, index - 3), index + 4);
    const votes = (/** @type {number} */ length) => near.filter((each) => each === length).length * 2 + Number(length === bar.length);
    bar.meter = near.filter((length) => length > 1).sort((a, b) => votes(b) - votes(a) || b - a)[0] ?? Math.max(bar.length, 4);
    const next = bars[index + 1]?.start;
    const missing = places[next] - places[bar.end - 1] - beats[next]?.position;
    if (missing > 0) bar.length = Math.max(bar.length, Math.min(bar.meter, bar.length + missing));
  });
  return bars;
});

/** The bar that a beat is in, or the last before it. @type {(beats: Beat[], index: number) => Bar} */
export function barAt(beats, index) {
  const bars = barsOf(beats);
  return bars[indexFrom(bars, beats[index]?.time ?? Infinity, (bar) => beats[bar.start].time - 1e-9) - 1] ?? { start: 0, end: 0, length: 0, meter: bars[0]?.meter ?? 4, number: 0 };
}

/** Whether the music stops before this beat and is numbered afresh, as against beats that are missing. @type {(beats: Beat[], index: number) => boolean} */
export function restartsAt(beats, index) {
  if (!followsPause(beats, index)) return false;
  const steps = (beats[index].time - beats[index - 1].time) / periodBetween(beats, index - 1, index);
  return steps > RESTART_BEATS || offWhole(steps) > OUT_OF_STEP;
}

/** Beats from the server's columns. @type {(columns: Columns) => Beat[]} */
export const fromColumns = ({ beats, positions, counts }) => (
  beats.map((time, i) => ({ time, position: positions[i], count: counts[i], mark: 0 })));

/** @type {(beats: Beat[]) => Columns} */
export const toColumns = (beats) => ({
  beats: beats.map((beat) => Number(beat.time.toFixed(6))),
  positions: beats.map((beat) => beat.position),
  counts: beats.map((beat) => beat.count),
});

/** The times of the placed and of the marked beats, named as the tracker's hints are. @param {Beat[]} beats */
export function marksOf(beats) {
  const times = (/** @type {(beat: Beat) => unknown} */ test) => toColumns(beats.filter(test)).beats;
  return { beats: times((beat) => beat.placed), downbeats: times(({ mark }) => mark === BAR), count_ones: times(({ mark }) => mark === EIGHT) };
}

/** The reverse of `marksOf`. @type {(beats: Beat[], marks: Partial<ReturnType<typeof marksOf>>) => Beat[]} */
export function withMarks(beats, { beats: placed = [], downbeats = [], count_ones: ones = [] }) {
  const next = [...beats];
  const at = (/** @type {number[]} */ times) => times.map((time) => nearest(beats, time, SAME_BEAT_SECONDS)).filter((index) => index >= 0);
  for (const index of at(placed)) next[index] = { ...next[index], placed: true };
  for (const index of at(downbeats)) if (next[index].position === 1) next[index] = { ...next[index], mark: BAR };
  for (const index of at(ones)) if (next[index].position === 1) next[index] = { ...next[index], mark: EIGHT };
  return next;
}
