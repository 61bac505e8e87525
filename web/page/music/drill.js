// @ts-check
// What is heard, and when. The player and the saved track both follow this plan.

import { indexFrom, periodAt } from "#editor/beats/grid.js";
import { countLength, mod } from "#editor/beats/rules.js";
import counting from "#playback/counting.json";

/**
 * @typedef {object} Drill
 * @property {import("./score.js").Loop | null} loop
 * @property {number} speed In percent, as `rise` and `goal` are.
 * @property {number} rise What each repeat adds to the speed, up to `goal`.
 * @property {number} goal
 * @property {number} semitones
 * @property {"voice" | "clicks" | "none"} cue
 * @property {string} pattern The name of a pattern, or counts such as "1 3 5".
 * @property {"off" | "once" | "always"} countIn
 *
 * @typedef {{at: number, count: number, room: number, isCountIn: boolean}} Cue `at` is in seconds from the start of its pass.
 *
 * @typedef {object} Pass Once through the loop or the song, from its second `start` to `end`.
 * @property {number} start
 * @property {number} end
 * @property {number} rate 1 is the song's own speed.
 * @property {number} semitones
 * @property {number} lead The seconds of count-in before the music.
 * @property {number} length In seconds, with the lead.
 * @property {Cue[]} cues
 */

/** @type {Drill} */
export const PLAIN_DRILL = { loop: null, speed: 100, rise: 0, goal: 100, semitones: 0, cue: "voice", pattern: "every", countIn: "once" };
/** @type {Record<string, number[]>} */
export const PATTERNS = counting.patterns;
const LONGEST_COUNT_IN = 4;

export const countsOf = (/** @type {string} */ pattern) => PATTERNS[pattern] ?? pattern.split(" ").map(Number);

/** The speed in percent of a repeat, from 0. @param {Drill} drill @param {number} repeat */
export const speedOf = ({ speed, rise, goal }, repeat) => Math.min(speed + rise * repeat, Math.max(speed, goal));

/**
 * @param {import("./score.js").Score} score @param {Drill} drill
 * @param {{start: number, end: number, repeat: number, countIn: boolean}} place
 * @returns {Pass}
 */
export function planPass(score, drill, { start, end, repeat, countIn }) {
  const { beats } = score;
  const [rate, cued] = [speedOf(drill, repeat) / 100, drill.cue === "none" ? [] : countsOf(drill.pattern)];
  const [first, stop] = [start, end].map((time) => indexFrom(beats, time - 0.001));
  // From the top of the song, the count-in leads to the first 1, and takes the place of any counts before it.
  const target = countIn && start === 0 && !drill.loop ? Math.max(0, score.rhythm.counts.indexOf(1)) : first;
  const cues = beats.slice(target, stop).map(({ time, count }, index) => (
    { at: (time - start) / rate, count, room: (score.endOf(target + index) - time) / rate, isCountIn: false }));
  const leading = countIn && cues.length ? countInTo(cues[0], periodAt(beats, target) / rate, score.rhythm.meter ?? 4) : [];
  const lead = leading.length ? Math.max(0, counting.stress_seconds - leading[0].at) : 0;
  const heard = [...leading, ...cues.filter(({ count }) => cued.includes(count))];
  const length = lead + (end - start) / rate;
  return { start, end, rate, semitones: drill.semitones, lead, length, cues: heard.map((cue) => ({ ...cue, at: cue.at + lead })) };
}

/** "5, 6, 7, 8" before a 1, or "4, 5, 6" in a waltz. @param {Cue} target @param {number} period @param {number} meter @returns {Cue[]} */
function countInTo({ at, count }, period, meter) {
  const cycle = countLength(meter);
  const length = Math.min(LONGEST_COUNT_IN, Math.ceil(cycle / 2));
  return Array.from({ length }, (_, index) => index - length).map((step) => (
    { at: at + step * period, count: mod((count || 1) + step - 1, cycle) + 1, room: period, isCountIn: true }));
}
