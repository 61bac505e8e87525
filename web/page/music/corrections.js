// @ts-check
// Each correction turns the hints so far into new ones. The decoder does the rest.

import { nearest } from "#editor/beats/grid.js";
import { spanAt } from "./score.js";

/** @typedef {import("musicality").Hints} Hints @typedef {import("./score.js").Score} Score */

/** A second 1 within this many beats of an earlier one means that the earlier tap missed. */
const RETAP_BEATS = 32;

/** In a medley, only the song that plays at `time` changes. @param {Hints} hints @param {Score} score @param {number} time @param {number} bpm @returns {Hints} */
function setTempo(hints, { rhythm: { pieces } }, time, bpm) {
  if (pieces.length < 2) return { ...hints, bpm };
  const piece = spanAt(pieces, time);
  const others = (hints.piece_bpms ?? []).filter(([at]) => spanAt(pieces, at) !== piece);
  return { ...hints, piece_bpms: [...others, [(piece.start + piece.end) / 2, bpm]] };
}

/** @param {Hints} hints @param {Score} score @param {number} time @param {number} factor */
export const scaleTempo = (hints, score, time, factor) => setTempo(hints, score, time, factor * score.tempoAt(time));

/** The times that were given in this piece lie on the old beats, so they go. @param {Hints} hints @param {Score} score @param {number} time @returns {Hints} */
export function moveToOffBeats(hints, score, time) {
  const { pieces } = score.rhythm;
  const index = nearest(score.beats, time);
  const elsewhere = (/** @type {number[]} */ times = []) => times.filter((at) => spanAt(pieces, at) !== spanAt(pieces, time));
  const between = (score.beats[index].time + score.endOf(index)) / 2;
  return { ...hints, beats: [...elsewhere(hints.beats), between], downbeats: elsewhere(hints.downbeats), count_ones: elsewhere(hints.count_ones) };
}

/** @param {Hints} hints @param {Score} score @param {number} time @returns {Hints} */
export function markOne(hints, { beats }, time) {
  const index = nearest(beats, time);
  const distant = (/** @type {number[]} */ times = []) => times.filter((at) => Math.abs(nearest(beats, at) - index) > RETAP_BEATS);
  return { ...hints, downbeats: distant(hints.downbeats), count_ones: [...distant(hints.count_ones), beats[index].time] };
}

/** @param {Hints} hints @param {Score} score @param {import("musicality").Doubt} doubt @returns {Hints} */
export function takeOtherReading(hints, score, { hints: other }) {
  if (other.piece_bpms) return setTempo(hints, score, ...other.piece_bpms[0]);
  const joined = (/** @type {"beats" | "downbeats"} */ name) => [...hints[name] ?? [], ...other[name] ?? []];
  return { ...hints, ...other, beats: joined("beats"), downbeats: joined("downbeats") };
}
