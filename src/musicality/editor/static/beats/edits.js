// @ts-check
// Edits that change which beats there are, or when. Each returns a new list or throws a Refusal.

import { BAR, OUT_OF_STEP, barAt, indexFrom, nearest, periodAt, placesOf, restartsAt } from "./grid.js";
import { changed, countOnes, numberedByNeighbours, runEdge, withBars, withCounts, withoutLoneBeat } from "./numbering.js";
import { countLength, mod, tempoOf } from "./rules.js";

/** @typedef {import("./grid.js").Beat} Beat */
/** @typedef {(beats: Beat[], from: number, to: number) => Beat[]} RangeEdit */

export const MIN_SPACING_SECONDS = 0.03;
const TEMPO_BEATS = 16;
const EDGE_SECONDS = 0.001;

/** An edit that cannot be done; the message tells the user why. */
export class Refusal extends Error {}

/** @type {(time: number) => Beat} */
const newBeat = (time) => ({ time, position: 0, count: 0, mark: 0 });
/** @type {(beats: Beat[], from: number, to: number, others: Beat[]) => Beat[]} */
const spliced = (beats, from, to, others) => [...beats.slice(0, from), ...others, ...beats.slice(to)];

/** @type {(least: number, from: number, to: number, action: string) => void} */
function needBeats(least, from, to, action) {
  if (to - from >= least) return;
  const wanted = least > 1 ? `at least ${least} beats` : "a beat";
  throw new Refusal(`${action} needs ${wanted}, and there ${to - from === 1 ? "is" : "are"} ${to - from}.`);
}

/** Add beats at `times`, and change no other. One that is a beat too many gets no number. @type {(beats: Beat[], times: number[]) => Beat[]} */
function withAdded(beats, times) {
  const next = [...beats, ...times.map(newBeat)].sort((a, b) => a.time - b.time);
  return numberedByNeighbours(next, times.map((time) => indexFrom(next, time)));
}

/** @type {(beats: Beat[], time: number) => Beat[]} */
export function addBeat(beats, time) {
  if (nearest(beats, time, MIN_SPACING_SECONDS) >= 0) throw new Refusal("There is a beat here already.");
  const index = indexFrom(beats, time);
  // Beside a beat that is to go, it takes no number until that one has gone.
  const isCrowded = beats[index]?.time - beats[index - 1]?.time < (1 + OUT_OF_STEP) * periodAt(beats, index);
  return isCrowded ? spliced(beats, index, index, [newBeat(time)]) : withAdded(beats, [time]);
}

/** The beats from `index` to the end of their run, numbered on from the one before; or as new bars of `newMeter`. @type {(beats: Beat[], index: number, newMeter?: number) => Beat[]} */
export function countedOn(beats, index, newMeter) {
  if (!beats[index - 1]?.position || !beats[index]) return beats;
  const meter = newMeter ?? barAt(beats, index - 1).meter;
  const marked = beats.findIndex((beat, at) => at >= index && beat.mark);
  const end = Math.min(runEdge(beats, Math.min(index + meter, beats.length - 1), BAR, 1), marked < 0 ? Infinity : marked);
  const one = placesOf(beats)[index - 1] + 1 - (newMeter ? 0 : beats[index - 1].position);
  const numbered = withBars(beats, index, end, one, meter);
  return withoutLoneBeat(withCounts(numbered, index, end, countOnes(beats)), end);
}

/** Add the beats that are missing from `start` to `end` seconds, at the tempo beside each gap. @type {RangeEdit} */
export function fillGaps(beats, start, end) {
  needBeats(2, 0, beats.length, "Filling");
  const places = placesOf(beats);
  const inStep = beats.flatMap((beat, index) => (Number.isNaN(places[index]) ? [] : [{ ...beat, place: places[index] }]));
  const periodOf = (/** @type {number} */ from) => 60 / (tempoOf(inStep.slice(Math.max(0, from), Math.max(0, from) + TEMPO_BEATS)) ?? 120);
  /** @type {(from: Beat, period: number, count: number) => number[]} */
  const steps = ({ time }, period, count) => Array.from({ length: Math.max(0, count) }, (_, step) => Math.max(0, time + (step + 1) * period));
  const [first, last, opening, closing] = [inStep[0], inStep[inStep.length - 1], periodOf(0), periodOf(inStep.length - TEMPO_BEATS)];
  const between = inStep.slice(1).flatMap((beat, before) => {
    const gap = beat.time - inStep[before].time;
    const parts = gap > 1.5 * periodOf(before + 1 - TEMPO_BEATS) && beat.place - inStep[before].place < 2
      ? Math.round(gap / periodOf(before + 1 - TEMPO_BEATS)) : beat.place - inStep[before].place;
    return steps(inStep[before], gap / parts, parts - 1);
  });
  const times = [...steps(first, -opening, first.time / opening + 1e-6), ...between, ...steps(last, closing, (end - last.time) / closing)];
  return withAdded(beats, times.filter((time) => time > start - EDGE_SECONDS && time < end - EDGE_SECONDS && nearest(beats, time, MIN_SPACING_SECONDS) < 0));
}

/** Delete one beat. It leaves a hole, or its place to a beat that was added beside it, or else a shorter bar. @type {(beats: Beat[], index: number) => Beat[]} */
export function deleteBeat(beats, index) {
  const left = numberedByNeighbours(spliced(beats, index, index + 1, []), [index - 1, index].filter((at) => beats[at + Number(at === index)]?.placed));
  const [places, before] = [placesOf(left), left[index - 1]];
  if (!beats[index].position || !before?.position || places[index] - places[index - 1] !== 1) return left;
  if (!(left[index].position === before.position + 2 || (left[index].position === 2 && beats[index].position === 1))) return left;
  // The beat was one too many, so the rest of its bar moves up.
  return changed(left, index, barAt(beats, index).end - 1, ({ position, count }) => ({ position: position - 1, count: count && count - 1 }));
}

/**
 * Move a range by up to `seconds`, stopping short of its neighbours. A beat that reaches an end of
 * the song waits there, and the others move on.
 * @type {(beats: Beat[], from: number, to: number, seconds: number, duration: number) => Beat[]}
 */
export function moveBeats(beats, from, to, seconds, duration) {
  needBeats(1, from, to, "Moving");
  const alone = to - from === 1;
  const roomBefore = from > 0 ? beats[from].time - beats[from - 1].time - MIN_SPACING_SECONDS
    : alone ? beats[0].time : beats[1].time - MIN_SPACING_SECONDS;
  const roomAfter = to < beats.length ? beats[to].time - beats[to - 1].time - MIN_SPACING_SECONDS
    : duration - (alone ? beats[to - 1].time : beats[to - 2].time + MIN_SPACING_SECONDS);
  const step = Math.max(-Math.max(0, roomBefore), Math.min(Math.max(0, roomAfter), seconds));
  return changed(beats, from, to, ({ time }) => (
    { time: Math.max(Math.min(0, time), Math.min(Math.max(duration, time), time + step)) }));
}

/** @type {RangeEdit} */
export function clearBeats(beats, from, to) {
  needBeats(1, from, to, "Clearing");
  return spliced(beats, from, to, []);
}

/** Put `others` in place of the beats from `start` to `end` seconds, and of any too near them. @type {(beats: Beat[], start: number, end: number, others: Beat[], margin?: number) => Beat[]} */
export function replaceBeats(beats, start, end, others, margin = MIN_SPACING_SECONDS) {
  const from = indexFrom(beats, Math.min(start, (others[0]?.time ?? Infinity) - margin));
  const to = indexFrom(beats, Math.max(end, (others.at(-1)?.time ?? -Infinity) + margin));
  return spliced(beats, from, to, others);
}

/** A hole stays a hole, twice as many beats wide. @type {RangeEdit} */
export function doubleTempo(beats, from, to) {
  needBeats(2, from, to, "Doubling");
  const places = placesOf(beats);
  const inStep = beats.slice(from, to).flatMap((beat, offset) => {
    const index = from + offset;
    if (Number.isNaN(places[index])) return [];
    const position = (/** @type {number} */ half) => beat.position && mod(2 * (beat.position - 1) + half, barAt(beats, index).meter) + 1;
    const after = Number.isNaN(places[index + 1]) ? index + 2 : index + 1;
    if (!beats[after] || after > to || restartsAt(beats, after)) return [{ ...beat, position: position(0) }];
    const half = (beats[after].time - beat.time) / (places[after] - places[index] || 1) / 2;
    if (half < MIN_SPACING_SECONDS) throw new Refusal("These beats are too close together to double.");
    return [{ ...beat, position: position(0) }, { ...newBeat(beat.time + half), position: position(1) }];
  });
  const extras = beats.slice(from, to).filter(({ time }, offset) => Number.isNaN(places[from + offset]) && nearest(inStep, time, MIN_SPACING_SECONDS) < 0);
  const doubled = [...inStep, ...extras.map(({ time }) => newBeat(time))].sort((a, b) => a.time - b.time);
  return withCounts(spliced(beats, from, to, doubled), from, from + doubled.length, countOnes(beats));
}

/** The range, cut at stops and marks, each part with the marked 1 that it counts from, if any. @param {Beat[]} beats @param {number} from @param {number} to */
function stretches(beats, from, to, isCut = (/** @type {number} */ index) => index < 0) {
  const found = [];
  for (let start = from, end = from + 1; end <= to; end++) {
    const stops = end < to && restartsAt(beats, end);
    if (end < to && !stops && !beats[end].mark && !isCut(end)) continue;
    // Beats that lead up to a mark count back from it: the person's word beats the model's.
    found.push({ start, end, marked: beats[start].mark ? start : end < to && !stops && beats[end].mark ? end : undefined });
    start = end;
  }
  return found;
}

/** It keeps the half that has the most downbeats, and of those the most 1s of the count. @type {RangeEdit} */
export function halveTempo(beats, from, to) {
  needBeats(3, from, to, "Halving");
  const places = placesOf(beats);
  const ones = countOnes(beats, from, to);
  const meterAt = (/** @type {number} */ index) => barAt(beats, index).meter;
  const halved = stretches(beats, from, to, (index) => beats[index].position === 1 && meterAt(index) !== meterAt(index - 1)).flatMap(({ start, end, marked }) => {
    const [part, meter] = [beats.slice(start, end), meterAt(start)];
    const commonest = (/** @type {(beat: Beat, place: number) => boolean} */ test, /** @type {number} */ cycle) => {
      const found = part.flatMap((beat, offset) => (test(beat, places[start + offset]) && places[start + offset] >= 0 ? [places[start + offset]] : []));
      const votes = Array.from({ length: cycle }, (_, phase) => found.filter((place) => mod(place, cycle) === phase).length);
      return found.find((place) => votes[mod(place, cycle)] === Math.max(...votes));
    };
    const downbeat = commonest((beat) => beat.position === 1, 2) ?? commonest(() => true, 1) ?? 0;
    const countOne = commonest((beat, place) => beat.count === 1 && mod(place - downbeat, 2) === 0, 2 * meter);
    const one = places[marked ?? -1] ?? countOne ?? downbeat;
    const kept = part.flatMap((beat, offset) => {
      const steps = (places[start + offset] - one) / 2;
      return Number.isInteger(steps) ? [{ ...beat, position: beat.position && mod(steps, meter) + 1, steps }] : [];
    });
    const opens = kept.find(({ steps }) => mod(steps, countLength(meter)) === 0);
    if (opens && part.some((beat) => beat.count)) ones.push(opens.time);
    return kept.map(({ steps, ...beat }) => beat);
  });
  if (halved.length === to - from) throw new Refusal("Every one of these beats is marked as a 1.");
  return withCounts(spliced(beats, from, to, halved), from, from + halved.length, ones);
}

/** Move each beat half a beat: later if `direction` is 1, earlier if -1. @type {(beats: Beat[], from: number, to: number, direction: number, duration: number) => Beat[]} */
export function shiftToOffBeat(beats, from, to, direction, duration) {
  needBeats(2, from, to, "Shifting to the off-beat");
  const others = spliced(beats, from, to, []);
  const shifted = beats.slice(from, to).flatMap((beat, offset) => {
    const period = periodAt(beats, from + offset);
    const gap = Math.abs(beats[from + offset + direction]?.time - beat.time);
    // At the edge of a passage that is on the off-beat, the gap is half a beat or one and a half.
    const time = beat.time + (direction * (Math.abs(gap / period - 1) < OUT_OF_STEP ? gap : period)) / 2;
    return time >= 0 && time <= duration && nearest(others, time, OUT_OF_STEP * period) < 0 ? [{ ...beat, time }] : [];
  });
  // Among uneven beats, one may land on another or pass it.
  const inOrder = [...others, ...shifted].sort((a, b) => a.time - b.time);
  return inOrder.filter((beat, index) => !(beat.time - inOrder[index - 1]?.time < MIN_SPACING_SECONDS && shifted.includes(beat)));
}

/** @type {(beats: Beat[], from: number, to: number, meter: number) => Beat[]} */
export function setMeter(beats, from, to, meter) {
  needBeats(1, from, to, "Setting the meter");
  const [places, old] = [placesOf(beats), countOnes(beats)];
  const ones = countOnes(beats, from, to);
  const firstOne = (/** @type {number} */ start, /** @type {number} */ end) => (
    start + Math.max(0, beats.slice(start, end).findIndex((beat, offset) => beat.position === 1 && places[start + offset] >= 0)));
  // In a passage, the beats before its first downbeat finish the bar that they are in.
  const first = from > 0 && beats[from].position ? firstOne(from, to) : from;
  let next = beats;
  for (const { start, end, marked } of stretches(beats, first, to)) {
    const one = marked ?? firstOne(start, end);
    next = withBars(next, start, end, places[one] || 0, meter);
    const counted = old.find((time) => time > beats[one].time - 0.1 && time < beats[end - 1].time);
    // In the same meter the count keeps its phase. In another it starts afresh, if there was one.
    if (counted !== undefined && meter === barAt(beats, one).meter) ones.push(counted);
    else if (beats[one].count || !beats[one].position) ones.push(beats[one].time);
  }
  return withCounts(next, first, to, ones);
}
