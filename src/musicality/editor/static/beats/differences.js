// Where two sets of beats disagree.

import { SAME_BEAT_SECONDS, nearest, periodAt } from "./grid.js";

// At double tempo a beat agrees now and then, and that is still one disagreement.
const JOIN_BEATS = 3.5;

/** Passages {start, end, kind}: "time" where one side has no beat, "bar" where positions differ. */
export function differences(ours, theirs) {
  if (!ours.length) return [];
  const spots = [[ours, theirs], [theirs, ours]].flatMap(([beats, others]) => (
    beats.flatMap(({ time, position }, index) => {
      const other = others[nearest(others, time, SAME_BEAT_SECONDS)];
      if (other && (!other.position || !position || other.position === position)) return [];
      const half = periodAt(beats, index) / 2;
      return [{ start: time - half, end: time + half, time, kind: other ? "bar" : "time" }];
    })));
  const passages = [];
  for (const spot of spots.sort((a, b) => a.time - b.time)) {
    const last = passages.at(-1);
    if (last && spot.start - last.end < JOIN_BEATS * (spot.end - spot.start)) {
      last.end = Math.max(last.end, spot.end);
      if (spot.kind === "time") last.kind = "time";
    } else passages.push(spot);
  }
  return passages;
}
