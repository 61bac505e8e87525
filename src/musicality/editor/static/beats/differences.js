// Where two sets of beats disagree.

import { SAME_BEAT_SECONDS, nearest, periodAt } from "./grid.js";

// At double tempo a beat agrees now and then, and that is still one disagreement.
const JOIN_BEATS = 3.5;
const WORST_FIRST = ["time", "bar", "count"];

/** Each beat that differs, as {start, end, time, kind}: the kind is the first that applies of WORST_FIRST. */
export function differingBeats(ours, theirs, within = SAME_BEAT_SECONDS) {
  return [[ours, theirs], [theirs, ours]].flatMap(([beats, others]) => (
    beats.flatMap((beat, index) => {
      const other = others[nearest(others, beat.time, within)];
      const differs = (label) => beat[label] && other[label] && beat[label] !== other[label];
      const kind = !other ? "time" : differs("position") ? "bar" : differs("count") ? "count" : null;
      if (!kind) return [];
      const half = periodAt(beats, index) / 2;
      return [{ start: beat.time - half, end: beat.time + half, time: beat.time, kind }];
    }))).sort((a, b) => a.time - b.time);
}

/** The same, joined into passages. */
export function differences(ours, theirs) {
  const passages = [];
  for (const spot of ours.length ? differingBeats(ours, theirs) : []) {
    const last = passages.at(-1);
    if (last && spot.start - last.end < JOIN_BEATS * (spot.end - spot.start)) {
      last.end = Math.max(last.end, spot.end);
      last.kind = WORST_FIRST.find((kind) => kind === last.kind || kind === spot.kind);
    } else passages.push(spot);
  }
  return passages;
}
