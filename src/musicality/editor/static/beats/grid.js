// Questions about a list of beats, each {time, position, count, mark}, in order of time.
// A position or count of 0 is unknown. Lists are never changed in place, so undo can keep them.

/** A beat's `mark` says that a person called it a 1: of the bar, or of the count as well. */
export const BAR = 1;
export const EIGHT = 2;
export const SAME_BEAT_SECONDS = 0.07;

export const mod = (value, length) => ((value % length) + length) % length;
export const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];

/** How far dancers count in a meter. A bar of more than 4 is a count of its own. */
export const countLength = (meter) => ({ 2: 8, 3: 6, 4: 8 })[meter] ?? meter;

/** The index of the first beat at or after `time`. */
export function indexFrom(beats, time) {
  let [low, high] = [0, beats.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (beats[middle].time < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The index of the nearest beat, or -1 if there is none `within` that many seconds. */
export function nearest(beats, time, within = Infinity) {
  const after = indexFrom(beats, time);
  const distance = (index) => Math.abs((beats[index]?.time ?? Infinity) - time);
  const index = distance(after - 1) <= distance(after) ? after - 1 : after;
  return beats[index] && distance(index) <= within ? index : -1;
}

/** The index of the last beat that has sounded by `time`, or -1. */
export const lastHeard = (beats, time) => indexFrom(beats, time + 0.002) - 1;

/** The usual seconds between beats around `index`. */
export function periodAt(beats, index) {
  const near = beats.slice(Math.max(0, index - 4), index + 4);
  return median(near.slice(1).map((beat, before) => beat.time - near[before].time)) ?? 0.5;
}

/** Whether the music stops before this beat. One missing beat is not a pause. */
export function followsPause(beats, index) {
  return beats[index].time - beats[index - 1].time > 2.6 * periodAt(beats, index);
}

const knownBars = new WeakMap();

/** Bars as {start, end, length, meter, number}; `meter` is the usual length of those around. */
export function barsOf(beats) {
  if (knownBars.has(beats)) return knownBars.get(beats);
  const bars = [];
  let number = 0;
  beats.forEach(({ position }, index) => {
    const before = beats[index - 1]?.position;
    const continues = before === 0 ? position === 0 : position > before;
    if (!continues) {
      if (position === 1 || (position && number)) number += 1;
      bars.push({ start: index, number });
    }
    Object.assign(bars.at(-1), { end: index + 1, length: position });
  });
  const whole = bars.slice(0, -1); // The end of the song may cut the last bar off.
  bars.forEach((bar, index) => {
    const lengths = whole.slice(Math.max(0, index - 3), index + 4).map((near) => near.length);
    const votes = (length) => lengths.filter((l) => l === length).length * 2 + (length === bar.length);
    const usual = lengths.filter((length) => length > 1).sort((a, b) => votes(b) - votes(a))[0];
    bar.meter = usual ?? Math.max(bar.length, 4);
  });
  knownBars.set(beats, bars);
  return bars;
}

export const barAt = (beats, index) => barsOf(beats).find((bar) => index < bar.end);

/** BPM as `Rhythm.tempo` fits it: one slope through every run of near-median intervals. */
export function tempoOf(beats) {
  if (beats.length < 2) return null;
  const intervals = beats.slice(1).map((beat, before) => beat.time - beats[before].time);
  const typical = median(intervals);
  let [start, squares, products] = [0, 0, 0];
  for (let end = 1; end <= beats.length; end++) {
    if (Math.abs(Math.log(intervals[end - 1] / typical)) <= 0.15) continue;
    for (let index = start; index < end; index++) {
      const fromMiddle = index - (start + end - 1) / 2;
      squares += fromMiddle ** 2;
      products += fromMiddle * beats[index].time;
    }
    start = end;
  }
  return (60 * squares) / products;
}

/** Beats from the server's columns. */
export function fromColumns({ beats: times, positions, counts }, marks = {}) {
  const beats = times.map((time, i) => ({ time, position: positions[i], count: counts[i], mark: 0 }));
  for (const [mark, marked] of [[BAR, marks.downbeats], [EIGHT, marks.count_ones]]) {
    for (const time of marked ?? []) {
      const beat = beats[nearest(beats, time, 0.002)];
      if (beat?.position === 1) beat.mark = mark;
    }
  }
  return beats;
}

export function toColumns(beats) {
  return {
    beats: beats.map((beat) => Number(beat.time.toFixed(6))),
    positions: beats.map((beat) => beat.position),
    counts: beats.map((beat) => beat.count),
  };
}

/** The marked beats' times, named as the tracker's hints are. */
export function marksOf(beats) {
  const times = (mark) => toColumns(beats.filter((beat) => beat.mark === mark)).beats;
  return { downbeats: times(BAR), count_ones: times(EIGHT) };
}
