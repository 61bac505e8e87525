// Edits to sections, each {start, end, label} and perhaps a `name`, in order and without overlap.

import { Refusal } from "./edits.js";
import { SAME_BEAT_SECONDS, barAt, indexFrom, nearest, periodAt } from "./grid.js";

const SHORTEST_SECONDS = 0.5;

/** The index of the section that holds `time`, or -1. */
export const sectionAt = (sections, time) => sections.findLastIndex(({ start, end }) => start <= time + 0.002 && time <= end);

/** Move where a section starts. The one before ends there, if the two met. */
export function moveStart(sections, index, time) {
  const [before, section] = [sections[index - 1], sections[index]];
  const meets = before?.end === section.start;
  const earliest = meets ? before.start + SHORTEST_SECONDS : before?.end ?? 0;
  if (time < earliest || time > section.end - SHORTEST_SECONDS) throw new Refusal("That would leave a section with no length.");
  const moved = sections.with(index, { ...section, start: time });
  return meets ? moved.with(index - 1, { ...before, end: time }) : moved;
}

/** Start a new section at `time`, which runs to the end of the one there or to the next. */
export function startSection(sections, time, duration) {
  const around = sections.find(({ start, end }) => start <= time && time < end);
  const end = around?.end ?? sections.find(({ start }) => start > time)?.start ?? duration;
  if (end - time < SHORTEST_SECONDS || time - around?.start < SHORTEST_SECONDS) throw new Refusal("A section starts or ends here already.");
  const label = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"].find((letter) => sections.every((each) => each.label !== letter)) ?? "";
  const shortened = sections.map((each) => (each === around ? { ...each, end: time } : each));
  return [...shortened, { start: time, end, label }].sort((a, b) => a.start - b.start);
}

export function joinToPrevious(sections, index) {
  if (index < 1) throw new Refusal("No section comes before this one.");
  const before = sections[index - 1];
  return sections.toSpliced(index - 1, 2, { ...before, end: sections[index].end });
}

/** The times of the downbeats on each side of `time`, the nearer first, if that is within half a bar. */
function barLinesAround(beats, downbeats, time) {
  const index = nearest(beats, time);
  if (index < 0) return [];
  const { length, meter } = barAt(beats, index);
  const bar = Math.max(length, meter) * periodAt(beats, index);
  // Halfway between two, a section starts where the count does.
  const distance = (beat) => Math.abs(beat.time - time) - (beat.count === 1 ? 0.02 * bar : 0);
  const after = indexFrom(downbeats, time);
  const around = downbeats.slice(Math.max(0, after - 1), after + 1).sort((a, b) => distance(a) - distance(b));
  return around.length && distance(around[0]) <= 0.6 * bar ? around.map((beat) => Math.max(0, beat.time)) : [];
}

const downbeatsOf = (beats) => beats.filter((beat) => beat.position === 1);

/** Where a section that is asked for at `time` starts: on the nearest bar line, if there is one near. */
export const barLineAt = (beats, time) => barLinesAround(beats, downbeatsOf(beats), time)[0] ?? time;

/**
 * A section that starts on a bar line goes along when that line moves from `before` to `after`. At
 * another tempo the bar lines are other ones, so there it keeps its second.
 */
export function followingBars(sections, before, after) {
  if (before === after) return sections;
  const [oldLines, newLines] = [downbeatsOf(before), downbeatsOf(after)];
  const next = sections.map((section) => ({ ...section }));
  next.forEach((section, index) => {
    const [was, now] = [before, after].map((beats) => periodAt(beats, indexFrom(beats, section.start)));
    if (nearest(oldLines, section.start, SAME_BEAT_SECONDS) < 0 || Math.abs(Math.log(now / was)) > 0.3) return;
    // A bar line that has only lost its beat is still where it was.
    if (nearest(after, section.start, 0.7 * now) < 0) return;
    const previous = next[index - 1];
    const start = barLinesAround(after, newLines, section.start).find((time) => time < section.end && time > (previous?.start ?? -1));
    if (start === undefined) return;
    if (previous && (previous.end === section.start || previous.end > start)) previous.end = start;
    section.start = start;
  });
  return next;
}
