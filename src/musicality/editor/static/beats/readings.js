// @ts-check
// Other readings of a song, from the tracker, made to respect everything that a person has done.
//
// Each edit and each answer leaves a ruling: a span of seconds, and the kind of thing that the person
// has settled there. Wherever a reading would break a ruling, the person's beats stay as they are.

import { replaceBeats } from "./edits.js";
import { OUT_OF_STEP, SAME_BEAT_SECONDS, indexFrom, marksOf, nearest, offWhole, periodAt, placesOf, withMarks } from "./grid.js";
import { prevailingMeter, tempoOf } from "./rules.js";

/**
 * A doubt's kinds, and two more: "gap" where beats were deleted, and "beat" for a moved beat whose
 * proposal was answered.
 * @typedef {{start: number, end: number, kind: string}} Ruling
 * @typedef {import("./grid.js").Beat} Beat
 */

const SAME_TEMPO = 0.1;
const UNMOVED_SECONDS = 0.035; // Beats this close are one beat, and the person's time for it stays.
const BPM_LIMITS = [20, 500];
const LONGEST_METER = 12;
const BEATS_PER_HINT = 8;

/** @type {(beats: Beat[], beat: {time: number}, within?: number) => Beat | undefined} */
const twinOf = (beats, { time }, within = SAME_BEAT_SECONDS) => beats[nearest(beats, time, within)];
/** @type {(beats: Beat[], span: {start: number, end: number}) => Beat[]} */
const within = (beats, { start, end }) => beats.slice(indexFrom(beats, start), indexFrom(beats, end + 1e-6));
/** @type {(a: Beat[], b: Beat[]) => boolean} */
const isSameTempo = (a, b) => Math.abs(Number(tempoOf(a)) / Number(tempoOf(b)) - 1) <= SAME_TEMPO;

/** Whether a ruling has settled what the doubt asks. @type {(doubt: Ruling, rulings: Ruling[]) => boolean} */
export const isSettled = (doubt, rulings) => rulings.some(({ start, end, kind }) => (
  kind === doubt.kind && start < doubt.end && doubt.start < end));

/** @type {(rulings: Ruling[], ruling: Ruling) => Ruling[]} */
export const withRuling = (rulings, ruling) => [
  ...rulings.filter(({ start, end, kind }) => kind !== ruling.kind || start !== ruling.start || end !== ruling.end), ruling];

/** The hints that tell the tracker what a person has done to the `model`'s beats. @param {Beat[]} beats @param {Beat[]} model @param {Ruling[]} rulings */
export function hintsOf(beats, model, rulings) {
  const [bpm, meter, { beats: placed, ...ones }] = [tempoOf(beats) ?? 0, prevailingMeter(beats) ?? 0, marksOf(beats)];
  const witnesses = rulings.filter(({ kind }) => kind === "phase").map((ruling) => within(beats, ruling))
    .flatMap((part) => part[part.length >> 1]?.time ?? []);
  return {
    ...ones,
    beats: [...placed.filter((_, index) => index % BEATS_PER_HINT === 0), ...witnesses],
    ...bpm >= BPM_LIMITS[0] && bpm <= BPM_LIMITS[1] && !isSameTempo(beats, model) && { bpm: Math.round(bpm) },
    ...meter && meter <= LONGEST_METER && meter !== prevailingMeter(model) && { meter },
  };
}

/** A beat that a person has moved, alone, to between the beats around it; and of which they have said no more. @type {(beats: Beat[], rulings: Ruling[]) => Beat | undefined} */
export const strayBeat = (beats, rulings) => beats.find(({ time, placed }, index) => {
  const [before, after] = [beats[index - 1], beats[index + 1]];
  if (!placed || Number.isNaN(placesOf(beats)[index]) || before?.placed || after?.placed) return false;
  const isAnswered = rulings.some(({ start, kind }) => kind === "beat" && Math.abs(start - time) < SAME_BEAT_SECONDS);
  return !isAnswered && beats.length > 4 && [before, after].every((other) => !other || offWhole((other.time - time) / periodAt(beats, index)) > OUT_OF_STEP);
});

/**
 * `beats`, each moved onto a beat of `tracked` where that is at the other phase. They keep their
 * numbers, and none comes or goes. With a `lead`, they move as that beat did, and only in its passage.
 * @type {(beats: Beat[], tracked: Beat[], rulings: Ruling[], lead?: Beat) => Beat[]}
 */
export function atOtherPhase(beats, tracked, rulings, lead) {
  const [at, places] = [lead ? beats.indexOf(lead) : -1, placesOf(beats)];
  const beside = at ? at - 1 : 1;
  const direction = lead ? Math.sign(lead.time - beats[beside].time - (places[at] - places[beside]) * periodAt(beats, at)) : 0;
  // The newer edit overrules an older ruling on the phase around it.
  const kept = rulings.filter(({ start, end, kind }) => kind === "phase" && !(lead && start <= lead.time + 1 && lead.time - 1 <= end));
  const targets = beats.map(({ time }, index) => {
    const period = periodAt(beats, index);
    if (twinOf(tracked, { time }, OUT_OF_STEP * period)) return undefined;
    const toward = (/** @type {number} */ way) => twinOf(tracked, { time: time + (way * period) / 2 }, OUT_OF_STEP * period);
    // Without a lead, a beat goes to the side on which the tracker has its number.
    return direction ? toward(direction) : [toward(-1), toward(1)].find((other) => other?.position === beats[index].position) ?? toward(-1);
  });
  const isInPhase = (/** @type {Beat} */ beat, /** @type {number} */ index) => !beat.placed && !targets[index] && twinOf(tracked, beat);
  const [from, stop] = [beats.findLastIndex((beat, index) => index < at && isInPhase(beat, index)), beats.findIndex((beat, index) => lead && index > at && isInPhase(beat, index))];
  const moved = beats.map((beat, index) => {
    const isFree = !beat.placed && index > from && (stop < 0 || index < stop) && !kept.some(({ start, end }) => start <= beat.time && beat.time <= end);
    return isFree && targets[index] ? { ...beat, time: targets[index].time } : beat;
  });
  // A beat that would land on one that stays is left where it is.
  return moved.map((beat, index) => (beat.time - moved[index - 1]?.time < SAME_BEAT_SECONDS || moved[index + 1]?.time - beat.time < SAME_BEAT_SECONDS ? beats[index] : beat))
    .sort((a, b) => a.time - b.time);
}

/** The `tracked` beats in place of ours; or, if the reading is only of bars, their numbers. @type {(beats: Beat[], tracked: Beat[], rulings: Ruling[], kind?: string) => Beat[]} */
export function otherReading(beats, tracked, rulings, kind) {
  if (kind === "phase") return atOtherPhase(beats, tracked, rulings);
  const numberedAs = (/** @type {Beat} */ beat, twin = twinOf(tracked, beat)) => (twin ? { ...beat, position: twin.position, count: twin.count, mark: 0 } : beat);
  let other = beats.map((beat) => numberedAs(beat));
  if (kind !== "bar" && kind !== "meter" && tracked.length) {
    // Where the tracker hears no beat, as in a quiet intro, ours stay.
    const isUnheard = (/** @type {Beat} */ beat) => !twinOf(tracked, beat, 0.8 * periodAt(tracked, indexFrom(tracked, beat.time)));
    const stays = other.filter((beat) => beat.placed || twinOf(tracked, beat, UNMOVED_SECONDS) || isUnheard(beat));
    const added = tracked.filter((beat, index) => !twinOf(stays, beat, 0.6 * periodAt(tracked, index)));
    other = [...stays, ...added].sort((a, b) => a.time - b.time);
  }
  other = withMarks(other, { ...marksOf(beats), beats: [] });
  return rulings.reduce((reading, ruling) => {
    const [ours, theirs] = [within(beats, ruling), within(reading, ruling)];
    return holds(ruling.kind, ours, theirs) ? reading : replaceBeats(reading, ruling.start, ruling.end + 1e-6, ours);
  }, other);
}

/** Whether `theirs` agree with `ours` in what a ruling of this kind settled. @type {(kind: string, ours: Beat[], theirs: Beat[]) => boolean} */
function holds(kind, ours, theirs) {
  const shared = ours.filter((beat) => twinOf(theirs, beat));
  if (kind === "beat" || kind === "gap") return kind === "beat" || shared.length === theirs.length;
  if (kind === "phase") return shared.length >= 0.8 * Math.min(ours.length, theirs.length);
  if (kind === "level" || kind === "tempo") return isSameTempo(ours, theirs);
  const isKept = (/** @type {Beat} */ beat, twin = twinOf(theirs, beat)) => twin?.position === beat.position && twin.count === beat.count;
  const vouchedFor = isSameTempo(ours, theirs) ? shared : ours.filter((beat) => beat.mark);
  return prevailingMeter(ours) === prevailingMeter(theirs) && vouchedFor.every((beat) => isKept(beat));
}
