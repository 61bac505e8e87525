// @ts-check
// Giving beats their positions and counts, by their places in time and never by their indices.
// Ranges are indices [from, to), and nothing outside a range is ever renumbered.

import { BAR, EIGHT, barAt, barsOf, indexFrom, periodAt, placesOf, remembered, restartsAt } from "./grid.js";
import { countLength, mod } from "./rules.js";

/** @typedef {import("./grid.js").Beat} Beat */

/** @type {(beats: Beat[], from: number, to: number, change: (beat: Beat, index: number) => Partial<Beat>) => Beat[]} */
export const changed = (beats, from, to, change) => (
  beats.map((beat, index) => (index >= from && index < to ? { ...beat, ...change(beat, index) } : beat)));

/** The times at which a count starts, even where its first beat is missing; but not in the range. @type {(beats: Beat[], from?: number, to?: number) => number[]} */
export const countOnes = (beats, from = 0, to = 0) => barsOf(beats)
  .filter(({ start }) => beats[start].count === beats[start].position && (start < from || start >= to)).map(({ start }) => barLine(beats, start));

/** When the bar of a numbered beat starts. @type {(beats: Beat[], index: number) => number} */
const barLine = (beats, index) => beats[index].time - (beats[index].position - 1) * periodAt(beats, index);

/** The times at which the count does not follow on from the bar before. */
export const countBreaks = remembered((beats) => barsOf(beats).flatMap(({ start, meter }, number, bars) => {
  const before = bars[number - 1];
  if (!before || before.end !== start || !beats[start].count || !beats[start - 1].count) return [];
  const steps = placesOf(beats)[start] - placesOf(beats)[start - 1];
  const due = beats[start - 1].count + steps;
  const follows = [before.meter, meter].some((each) => mod(due - beats[start].count, countLength(each)) === 0);
  return follows || restartsAt(beats, start) ? [] : [beats[start].time];
}));

/** Bars of `meter` through the range, with a 1 at the place `one`. @type {(beats: Beat[], from: number, to: number, one: number, meter: number) => Beat[]} */
export function withBars(beats, from, to, one, meter) {
  const places = placesOf(beats);
  return changed(beats, from, to, ({ mark }, index) => {
    const position = mod(places[index] - one, meter) + 1 || 0;
    return { position, mark: position === 1 ? mark : 0 };
  });
}

/** Counts for the range, which start afresh at the bar line nearest each time in `ones`. @type {(beats: Beat[], from: number, to: number, ones: number[]) => Beat[]} */
export function withCounts(beats, from, to, ones) {
  const [bars, places] = [barsOf(beats), placesOf(beats)];
  const next = changed(beats, from, to, () => ({ count: 0 }));
  const lines = bars.map(({ start }) => ({ time: barLine(beats, start) }));
  const starts = new Set(bars.flatMap(({ start }, number) => (beats[start].mark === EIGHT ? [number] : [])));
  for (const time of bars.length ? ones : []) {
    const after = Math.min(indexFrom(lines, time), lines.length - 1);
    // A count that starts beyond the bars says nothing that the others do not.
    if (Math.abs(time - lines[after].time) > periodAt(beats, bars[after].start) && (time < lines[0].time || time > lines[after].time) && ones.length > 1) continue;
    // Halfway between two bar lines, the later one is taken, so that all counts move alike.
    starts.add(after && time - lines[after - 1].time < 0.9 * (lines[after].time - time) ? after - 1 : after);
  }
  if (!starts.size) return next;
  const first = Math.max(0, bars.findIndex((bar) => bar.end > from));
  const anchor = Math.min(...[...starts].filter((number) => number >= first), Math.max(...starts));
  /** @type {(index: number) => number} The place of the 1 of a numbered beat's bar. */
  const oneOf = (index) => (places[index] || places[index - 1] + 1 || 0) - beats[index].position + 1;
  let counted = mod(oneOf(bars[first].start) - oneOf(bars[anchor].start), countLength(bars[first].meter));
  const before = beats[from - 1];
  // Inside a count that began before the range, that count goes on.
  if (before?.count && !restartsAt(beats, from)) {
    const ended = bars[first].start < from ? 0 : barAt(beats, from - 1).length;
    counted = before.count - before.position + ended;
  }
  for (let number = first; number < bars.length && bars[number].start < to; number++) {
    const { start, end, meter } = bars[number];
    const length = number === bars.length - 1 ? Math.max(meter, bars[number].length) : bars[number].length;
    const fits = counted % length === 0 && counted + length <= countLength(Math.max(2, length)) && counted < countLength(meter);
    if (start >= from && (starts.has(number) || !fits)) counted = 0;
    for (let index = Math.max(start, from); index < Math.min(end, to); index++) {
      next[index].count = beats[index].position && counted + beats[index].position;
    }
    // Whole bars that are missing take their part of the count with them.
    const missing = bars[number + 1] ? oneOf(bars[number + 1].start) - oneOf(end - 1) - length : 0;
    counted = missing >= meter ? mod(counted + length + missing, countLength(meter)) : counted + length;
  }
  return next;
}

/** Number the beats at `indices` by their distance in time from the numbered beats beside them. @type {(beats: Beat[], indices: number[]) => Beat[]} */
export function numberedByNeighbours(beats, indices) {
  const [places, next] = [placesOf(beats), [...beats]];
  for (const index of indices.filter((each) => beats[each] && !beats[each].position && !Number.isNaN(places[each]))) {
    /** The numbers that the nearest numbered beat on one side asks for, and whether that is in the same bar. */
    const askedFrom = (/** @type {number} */ direction) => {
      let at = index + direction;
      while (beats[at] && (!beats[at].position || Number.isNaN(places[at]))) at += direction;
      if (!beats[at]) return null;
      const [steps, { meter }, { position, count }] = [places[index] - places[at], barAt(beats, at), beats[at]];
      const inBar = position + steps >= 1 && position + steps <= meter;
      const numbers = { position: mod(position + steps - 1, meter) + 1, count: count && mod(count + steps - 1, countLength(meter)) + 1 };
      if (numbers.count && numbers.count < numbers.position) numbers.count = numbers.position;
      return { numbers, inBar, isAdjacent: Math.abs(steps) === 1 };
    };
    const [before, after] = [askedFrom(-1), askedFrom(1)];
    const isSqueezed = [before, after].every((side) => side?.inBar && side.isAdjacent) && before?.numbers.position !== after?.numbers.position;
    if (!isSqueezed) next[index] = { ...beats[index], ...(after?.inBar ? after : before ?? after)?.numbers };
  }
  return next;
}

/**
 * Where the run of even numbering through `index` ends, going forwards (1) or back (-1). What ends
 * a run is somebody's decision, and is kept: a stop, an odd bar, another meter or a marked 1.
 * Odd bars among the next `grace` places do not end it.
 * @type {(beats: Beat[], index: number, level: number, direction: number, grace?: number) => number}
 */
export function runEdge(beats, index, level, direction, grace = 0) {
  const [places, { meter }] = [placesOf(beats), barAt(beats, index)];
  const [label, length] = level === BAR ? /** @type {const} */ (["position", meter]) : /** @type {const} */ (["count", countLength(meter)]);
  let [edge, last] = [index, index];
  for (let at = index + direction; beats[at] && !(direction > 0 && beats[at].mark >= level); at += direction) {
    if (!Number.isNaN(places[at]) && beats[at][label]) {
      const isEven = !beats[last][label] || !mod(beats[at][label] - beats[last][label] - places[at] + places[last], length);
      if (!(isEven && beats[at][label] <= length) && Math.abs(places[at] - places[index]) > grace) break;
      last = at;
    }
    if (restartsAt(beats, Math.max(at, at - direction))) break;
    edge = at;
  }
  return direction > 0 ? edge + 1 : edge;
}

/**
 * Make the beat at `index` a 1 of the bar or of the count (`level`). `reach` is the range to renumber, or says
 * what happens to the earlier part of the beat's run: "onward" leaves it, "back" recounts it, and
 * "auto" recounts it unless a person marked a 1 there.
 * @type {(beats: Beat[], index: number, level: number, reach?: "auto" | "onward" | "back" | number[]) => Beat[]}
 */
export function markOne(beats, index, level, reach = "auto") {
  const { meter } = barAt(beats, index);
  // A mark right beside this one was a near miss.
  let next = changed(beats, index - 1, index + 2, (beat, at) => ({ mark: at === index ? Math.max(level, beat.mark) : 0 }));
  const range = (/** @type {number} */ kind) => {
    if (Array.isArray(reach)) return reach;
    const start = runEdge(next, index, kind, -1);
    const isVouchedFor = next.slice(start, index).some((beat) => beat.mark >= kind);
    return [reach === "back" || (reach === "auto" && !isVouchedFor) ? start : index, runEdge(next, index, kind, 1, meter)];
  };
  const [from, to] = beats[index].position === 1 && level === EIGHT ? [index, index] : range(BAR);
  const [countFrom, countTo] = level === EIGHT ? range(EIGHT) : [index, index];
  const ones = countOnes(beats, countFrom, countTo);
  const barred = withBars(next, from, to, placesOf(beats)[index], meter);
  // A 1 of the bar that only confirms the bars says nothing about the count.
  if (level === BAR && barred.every((beat, at) => beat.position === beats[at].position)) return next;
  next = changed(barred, countFrom, index, (beat) => ({ mark: Math.min(beat.mark, BAR) }));
  next = withCounts(next, Math.min(from, countFrom), Math.max(to, countTo), ones);
  if (level !== BAR || Array.isArray(reach)) return next;
  return [from, to].reduce(withoutLoneBeat, next);
}

/** One beat left over before the bar line at `index` lengthens the bar before it, as a musician would write it. @type {(beats: Beat[], index: number) => Beat[]} */
export function withoutLoneBeat(beats, index) {
  const [before, over, places] = [beats[index - 2], beats[index - 1], placesOf(beats)];
  if (beats[index]?.position !== 1 || over?.position !== 1 || over.mark || !before?.position || places[index] - places[index - 2] !== 2) return beats;
  const count = before.count && before.count < countLength(barAt(beats, index - 2).meter) ? before.count + 1 : 0;
  return changed(beats, index - 1, index, () => ({ position: before.position + 1, count }));
}
