// Draws what is in view: time, sections, bars, beats over the waveform, counts, and the model's beats.

import { EIGHT, barsOf, indexFrom, lastHeard, periodAt } from "../beats/grid.js";
import { countBreaks } from "../beats/numbering.js";
import { clock } from "../dom.js";
import { DIFFERENCE_COLOURS, colours } from "./surface.js";

/** Heights in pixels; the waveform has the rest. `.lane-names` in song.css has the same. */
const LANES = { ruler: 22, sections: 24, bars: 24, beats: 32, counts: 30, model: 36 };

const RULER_STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800];
const BADGE = 22;

/** The top of each lane, from the highest. */
function tops(height) {
  const bars = LANES.ruler + LANES.sections;
  const [beats, model] = [bars + LANES.bars, height - LANES.model];
  return { ruler: 0, sections: LANES.ruler, bars, beats, wave: beats + LANES.beats, counts: model - LANES.counts, model };
}

export const laneAt = (y, height) => Object.entries(tops(height)).findLast(([, top]) => top <= y)?.[0] ?? "ruler";

export function paint(surface, editor, time) {
  const { shown: beats, view } = editor;
  const y = tops(surface.height);
  surface.clear();
  surface.box(colours.card, 0, 0, surface.width, LANES.ruler);
  surface.box(colours.card, 0, y.model, surface.width, LANES.model);
  const band = (colour, [start, end], top, height) => surface.box(colour, view.x(start), top, view.x(end) - view.x(start), height);
  if (editor.passage) band(`${colours.accent}26`, editor.passage, 0, y.model);
  if (editor.player.loop) band(`${colours.good}55`, editor.player.loop, 0, LANES.ruler);
  if (editor.aim?.()) band(`${colours.text}1f`, editor.aim(), y.bars, y.model - y.bars);
  for (const { start, end } of editor.doubts) band(colours.bar, [start, end], 0, 3);
  paintRuler(surface, view);
  paintSections(surface, view, editor, y);
  surface.waveform(editor.sound, view.start, view.pixelsPerSecond, y.wave + 2, y.counts - 4);
  paintBars(surface, view, beats, y);
  paintBeatLines(surface, view, beats, y);
  surface.line(colours.text, view.x(time), 0, y.counts, 2);
  paintBeatNumbers(surface, view, beats, y, editor.player.playing ? lastHeard(beats, time) : editor.current());
  paintCounts(surface, view, beats, y);
  paintModel(surface, view, editor, y);
  surface.box(colours.text, view.x(time) - 5, 0, 10, 9, [0, 0, 5, 5]);
}

/** The indices in view, with one more on each side, and the pixels between two of those beats. */
function visible(view, beats) {
  const from = Math.max(0, indexFrom(beats, view.start) - 1);
  const to = Math.min(beats.length, indexFrom(beats, view.end) + 1);
  return { from, to, spacing: periodAt(beats, (from + to) >> 1) * view.pixelsPerSecond };
}

/** Where the beat before `end` stops sounding. */
function endOf(beats, end) {
  return Math.min(beats[end]?.time ?? Infinity, beats[end - 1].time + 1.5 * periodAt(beats, end - 1));
}

function paintRuler(surface, view) {
  const step = RULER_STEPS.find((seconds) => seconds * view.pixelsPerSecond >= 70) ?? 3600;
  for (let tick = Math.max(0, Math.floor(view.start / step)); tick * step <= view.end; tick++) {
    const x = view.x(tick * step);
    surface.line(colours.hover, x, 6, LANES.ruler);
    surface.text(colours.muted, clock(tick * step, step < 1 ? 1 : 0), x + 7, 12, { size: 11, weight: 400, align: "left" });
  }
}

function paintSections(surface, view, { sections }, y) {
  for (const { start, end, label, name } of sections.filter((each) => each.end > view.start && each.start < view.end)) {
    const [left, right] = [view.x(start), view.x(end)];
    surface.box(`${colours.good}33`, left, y.sections + 3, Math.max(1, right - left - 2), LANES.sections - 4);
    surface.line(colours.good, left, y.sections + 3, y.bars - 1, 3);
    const x = Math.max(left, 0) + 8;
    // A person’s own words say more than the model’s name for a part.
    const title = name && /^[A-Z]{1,2}$/.test(label) ? `${label} · ${name}` : label;
    const text = title.slice(0, Math.max(0, (right - x) / 7));
    surface.text(colours.text, text, x, y.sections + 13, { align: "left" });
  }
}

function paintBars(surface, view, beats, y) {
  const { from, to } = visible(view, beats);
  const bars = barsOf(beats);
  for (const bar of bars.filter((each) => each.end > from && each.start < to)) {
    const [left, right] = [view.x(beats[bar.start].time), view.x(endOf(beats, bar.end))];
    const odd = bar.length !== bar.meter && bar !== bars.at(-1);
    surface.box(odd ? `${colours.bad}44` : colours.raised, left, y.bars + 3, Math.max(1, right - left - 2), LANES.bars - 5, right - left > 10 ? 4 : 0);
    const label = !bar.number ? "pickup" : odd && right - left > 96 ? `${bar.number} · ${bar.length} beat${bar.length > 1 ? "s" : ""}` : `${bar.number}`;
    const x = Math.max(left, 0) + 6;
    if (right - x > 7 * label.length + 2) surface.text(colours.text, label, x, y.bars + 12.5, { size: 11.5, align: "left" });
  }
}

function paintBeatLines(surface, view, beats, y) {
  const { from, to, spacing } = visible(view, beats);
  const top = y.beats + LANES.beats / 2;
  const [oneColour, oneWidth] = spacing > BADGE ? [colours.bar, 2] : [`${colours.bar}99`, 1];
  for (const { time, position } of beats.slice(from, to)) {
    if (position === 1 && spacing > 1.5) surface.line(oneColour, view.x(time), top, y.counts, oneWidth);
    else if (spacing > 7) surface.line(`${colours.text}55`, view.x(time), top, y.counts);
  }
}

/** A round badge for each beat that has room; a square one where a person marked a 1. */
function paintBeatNumbers(surface, view, beats, y, current) {
  const { from, to, spacing } = visible(view, beats);
  const middle = y.beats + LANES.beats / 2;
  for (let index = from; index < to; index++) {
    const { time, position, mark } = beats[index];
    const [x, isOne] = [view.x(time), position === 1];
    if (spacing < (isOne ? 9 : BADGE + 2) && !mark && index !== current) continue;
    if (index === current) surface.box(colours.text, x - 14, middle - 14, 28, 28, mark ? 8 : 14);
    if (index === current) surface.box(colours.well, x - 12.5, middle - 12.5, 25, 25, mark ? 6.5 : 12.5);
    const colour = mark === EIGHT ? colours.count : isOne ? colours.bar : colours.hover;
    surface.box(colour, x - BADGE / 2, middle - BADGE / 2, BADGE, BADGE, mark ? 5 : BADGE / 2);
    surface.text(isOne ? colours.well : colours.text, position || "·", x, middle, { size: 12.5, weight: 650 });
  }
}

function paintCounts(surface, view, beats, y) {
  let { from, to, spacing } = visible(view, beats);
  const continues = (index) => beats[index - 1]?.count > 0 && beats[index]?.count > beats[index - 1].count;
  while (continues(from)) from -= 1;
  const breaks = countBreaks(beats);
  const lead = Math.min(BADGE / 2, spacing / 2);
  for (let start = from, end; start < to; start = end) {
    for (end = start + 1; continues(end);) end += 1;
    if (!beats[start].count) continue;
    const [left, right] = [view.x(beats[start].time) - lead, view.x(endOf(beats, end)) - lead];
    surface.box(breaks.includes(beats[end]?.time) ? `${colours.bad}44` : `${colours.count}26`, left, y.counts, Math.max(1, right - left - 4), LANES.counts - 6, 6);
    for (const { time, count } of beats.slice(start, end)) {
      const x = view.x(time);
      if (count === 1) surface.box(colours.count, left, y.counts, Math.max(1, 2 * lead), LANES.counts - 6, 6);
      if (spacing > 13) surface.text(count === 1 ? colours.well : colours.count, count, x, y.counts + 12, { size: 12.5, weight: 650 });
    }
  }
}

function paintModel(surface, view, { differences, rival }, y) {
  for (const { start, end, kind } of differences) {
    if (end < view.start || start > view.end) continue;
    const colour = DIFFERENCE_COLOURS[kind];
    const [left, width] = [view.x(start), Math.max(2, (end - start) * view.pixelsPerSecond)];
    surface.box(`${colour}26`, left, y.model, width, LANES.model);
    surface.box(colour, left, y.model, width, 2);
  }
  const beats = rival ?? [];
  const { from, to, spacing } = visible(view, beats);
  for (const { time, position, count } of beats.slice(from, to)) {
    const colour = count === 1 ? colours.count : position === 1 ? colours.bar : colours.muted;
    if (spacing > (position === 1 ? 1.5 : 7)) surface.line(colour, view.x(time), y.model + 5, y.model + 16, position === 1 ? 2 : 1);
    if (position && spacing > (position === 1 ? 5 : 13)) surface.text(colour, position, view.x(time), y.model + 27, { size: 11.5 });
  }
}
