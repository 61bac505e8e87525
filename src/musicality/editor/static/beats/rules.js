// The musical rules that the page shares with musicality.rhythm. tests/rhythm/vectors.json holds
// both to the same answers. Beats are {time, position, count}, in order of time.

const LONGEST_BEAT_SECONDS = 3;
const PAUSE_SECONDS = 1.5;
const PAUSE_BEATS = 1.8;
const SAME_TEMPO = 0.15; // In the log of an interval.

/** After a longer gap, in beats, the bars are numbered afresh. */
export const RESTART_BEATS = 4.5;

export const mod = (value, length) => ((value % length) + length) % length;
export const median = (values) => [...values].sort((a, b) => a - b)[values.length >> 1];

/** How far dancers count in a meter. A bar of more than 4 is a count of its own. */
export const countLength = (meter) => ({ 2: 8, 3: 6, 4: 8 })[meter] ?? meter;

/** Whether the music stops before this beat: the gap is not just one slow beat. */
export function followsPause(beats, index) {
  const gapBefore = (at) => beats[at].time - beats[at - 1].time;
  if (gapBefore(index) <= PAUSE_SECONDS) return false;
  const first = beats.slice(1, 6).map((_, at) => gapBefore(at + 1)).sort((a, b) => a - b);
  const opening = first[(first.length - 1) >> 1];
  const lately = median([0, 1, 2, 3, 4].map((back) => (index - back > 0 ? gapBefore(index - back) : opening)));
  const usual = Math.min(LONGEST_BEAT_SECONDS, Math.max(lately, beats[index + 1] ? gapBefore(index + 1) : 0));
  return gapBefore(index) > PAUSE_BEATS * usual;
}

/** For each beat, the length of its bar, or 0 with no position. The last bar may be cut off, so it is no shorter than the one before. */
export function barLengths(beats) {
  const lengths = [];
  const bars = beats.map(({ position }, index) => {
    if (position > beats[index - 1]?.position) lengths.pop();
    return lengths.push(position) - 1;
  });
  lengths[lengths.length - 1] = Math.max(...lengths.slice(-2));
  return bars.map((bar, index) => (beats[index].position ? lengths[bar] : 0));
}

/** The bar length that most beats are in, or null. */
export function prevailingMeter(beats) {
  const votes = [];
  for (const length of barLengths(beats)) if (length > 1) votes[length] = (votes[length] ?? 0) + 1;
  return votes.length ? votes.indexOf(Math.max(...votes.filter(Boolean))) : null;
}

/** BPM from one slope through every run of near-median intervals, or null. */
export function tempoOf(beats) {
  if (beats.length < 2) return null;
  const intervals = beats.slice(1).map((beat, before) => beat.time - beats[before].time);
  const typical = median(intervals);
  let [start, squares, products] = [0, 0, 0];
  for (let end = 1; end <= beats.length; end++) {
    if (Math.abs(Math.log(intervals[end - 1] / typical)) <= SAME_TEMPO) continue;
    for (let index = start; index < end; index++) {
      const fromMiddle = index - (start + end - 1) / 2;
      squares += fromMiddle ** 2;
      products += fromMiddle * beats[index].time;
    }
    start = end;
  }
  return (60 * squares) / products;
}
