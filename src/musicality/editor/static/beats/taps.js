// From the times of a person's taps to numbered beats.

import { median, nearest, periodAt } from "./grid.js";

const BOUNCE_SECONDS = 0.1;

/**
 * The first tap is a 1, and so is the first after a pause. One skipped tap is filled in.
 * In a `group` of 6 or 8 the taps are counts over two bars; otherwise they are bar positions.
 */
export function beatsFromTaps(times, group) {
  const meter = group > 5 ? group / 2 : group;
  const beats = [];
  let step = 0;
  const push = (time) => {
    beats.push({ time, position: (step % meter) + 1, count: group > 5 ? (step % group) + 1 : 0, mark: 0 });
    step += 1;
  };
  for (const time of times) {
    const last = beats.at(-1)?.time ?? -Infinity;
    if (time - last < BOUNCE_SECONDS) continue;
    const periods = step < 3 ? 1 : (time - last) / periodAt(beats, beats.length);
    if (periods > 2.6) step = 0;
    else if (periods > 1.7 && periods < 2.3) push((last + time) / 2);
    push(time);
  }
  return beats;
}

/** Seconds by which taps trail `beats`, or null unless they do so steadily. */
export function steadyLag(times, beats) {
  if (times.length < 8 || !beats.length) return null;
  const lags = times.map((time) => time - beats[nearest(beats, time)].time);
  const lag = median(lags);
  const steady = median(lags.map((each) => Math.abs(each - lag))) < 0.025;
  return steady && Math.abs(lag) < 0.2 ? lag : null;
}
