// @ts-check
// Seconds to bars and beats, and back. An app asks on every frame, so this cannot wait for Python in the worker.
// It is `BarClock` of musicality.rhythm, and tests hold the two to the same answers.

import { indexFrom } from "#editor/beats/grid.js";
import { barLengths, median, mod } from "#editor/beats/rules.js";
import { MusicalityError } from "./errors.js";

const LONGEST_BEAT_SECONDS = 3;

/**
 * @typedef {Pick<import("./types.js").Rhythm, "beats" | "positions">} Bars
 * @typedef {{time: number, bar: number, position: number, meter: number, period: number}} Beat
 * @type {WeakMap<Bars, Beat[]>}
 */
const numbered = new WeakMap();

/** @type {typeof import("./types.js").barAt} */
export function barAt(rhythm, seconds) {
  if (!Number.isFinite(seconds)) throw new MusicalityError(`seconds must be a finite number, not ${seconds}`);
  const beats = beatsOf(rhythm);
  const after = indexFrom(beats, seconds);
  const index = beats[after]?.time === seconds ? after : Math.max(0, after - 1);
  const [{ time, bar, position, meter }, next] = [beats[index], beats[index + 1]];
  // Rounded, so that a time that was worked out for a downbeat does not fall just before it.
  const beat = Number((position + (seconds - time) / periodFrom(beats, index, seconds - time)).toFixed(9));
  if (seconds < time || !next) return { bar: bar + Math.floor((beat - 1) / meter), beat: mod(beat - 1, meter) + 1 };
  return beat === position + 1 ? { bar: next.bar, beat: next.position } : { bar, beat };
}

/** @type {typeof import("./types.js").timeOf} */
export function timeOf(rhythm, bar, beat = 1) {
  if (!(Number.isInteger(bar) && beat >= 1 && beat < Infinity)) {
    throw new MusicalityError(`a bar is a whole number and a beat is from 1, not ${bar}, ${beat}`);
  }
  const beats = beatsOf(rhythm);
  let index = Math.min(indexFrom(beats, bar, (each) => each.bar), beats.length - 1);
  while (beats[index + 1]?.bar === bar && beats[index + 1].position <= beat) index++;
  const ahead = (bar - beats[index].bar) * beats[index].meter + beat - beats[index].position;
  // A beat past the end of its bar counts on into the next.
  const whole = Math.max(0, Math.min(Math.floor(ahead), beats.length - 1 - index));
  return beats[index + whole].time + (ahead - whole) * periodFrom(beats, index + whole, ahead - whole);
}

/** @type {(beats: Beat[], index: number, direction: number) => number} */
const periodFrom = (beats, index, direction) => (
  direction < 0 || !beats[index + 1] ? beats[index].period : beats[index + 1].time - beats[index].time);

/** Each beat with its bar, and the usual length of a beat there. Unknown positions count on from known ones. @param {Bars} rhythm */
function beatsOf(rhythm) {
  const known = numbered.get(rhythm);
  if (known) return known;
  const { beats: times, positions } = rhythm;
  if (times.length < 2 || !positions.includes(1)) throw new MusicalityError("bars cannot be counted without two beats and a downbeat");
  const meters = barLengths(positions.map((position) => ({ position })));
  const intervals = times.slice(1).map((time, before) => time - times[before]);
  const opening = intervals.slice(0, 5).sort((a, b) => a - b)[(Math.min(5, intervals.length) - 1) >> 1];
  let [source, bar, before] = [positions.findIndex(Boolean), 0, 0];
  const beats = times.map((time, index) => {
    if (positions[index]) source = index;
    const position = mod(positions[source] - 1 + index - source, meters[source]) + 1;
    if (position <= before) bar++;
    before = position;
    const lately = [0, 1, 2, 3, 4].map((back) => intervals[Math.min(index, intervals.length - 1) - back] ?? opening);
    return { time, bar, position, meter: meters[source], period: Math.min(median(lately), LONGEST_BEAT_SECONDS) };
  });
  const pickups = beats[positions.indexOf(1)].bar - 1;
  for (const beat of beats) beat.bar -= pickups;
  numbered.set(rhythm, beats);
  return beats;
}
