// Edits to sections, each {start, end, label}, in order and without overlap.

import { Refusal } from "./edits.js";

const SHORTEST_SECONDS = 0.5;

/** The index of the section that holds `time`, or -1. */
export const sectionAt = (sections, time) => sections.findLastIndex(({ start, end }) => start <= time + 0.002 && time <= end);

/** Move where a section starts. The one before ends there, if the two met. */
export function moveStart(sections, index, time) {
  const [before, section] = [sections[index - 1], sections[index]];
  const meets = before?.end === section.start;
  const earliest = meets ? before.start + SHORTEST_SECONDS : before?.end ?? 0;
  if (time < earliest || time > section.end - SHORTEST_SECONDS) throw new Refusal("That would leave a section with no length.");
  const moved = sections.with(index, span(time, section.end, section.label));
  return meets ? moved.with(index - 1, span(before.start, time, before.label)) : moved;
}

/** Start a new section at `time`, which runs to the end of the one there or to the next. */
export function startSection(sections, time, duration) {
  const around = sections.find(({ start, end }) => start <= time && time < end);
  const end = around?.end ?? sections.find(({ start }) => start > time)?.start ?? duration;
  if (end - time < SHORTEST_SECONDS || time - around?.start < SHORTEST_SECONDS) throw new Refusal("A section starts or ends here already.");
  const label = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"].find((letter) => sections.every((each) => each.label !== letter)) ?? "";
  const shortened = sections.map((each) => (each === around ? span(each.start, time, each.label) : each));
  return [...shortened, span(time, end, label)].sort((a, b) => a.start - b.start);
}

export function joinToPrevious(sections, index) {
  if (index < 1) throw new Refusal("No section comes before this one.");
  const before = sections[index - 1];
  return sections.toSpliced(index - 1, 2, span(before.start, sections[index].end, before.label));
}

const span = (start, end, label) => ({ start, end, label });
