// @ts-check
// A rhythm as a dancer sees it: beats in eights and bars, and those in named parts.

import { fromColumns, indexFrom, nearest, periodAt } from "#editor/beats/grid.js";
import { followsPause } from "#editor/beats/rules.js";

/**
 * @typedef {"eights" | "bars"} Unit
 * @typedef {{start: number, end: number}} Span In seconds.
 * @typedef {Span & {unit: Unit}} Loop
 * @typedef {Span & {number: number}} Group One eight or bar. A pickup's number is 0.
 * @typedef {Span & {name: string, letter: string, isRenamed: boolean}} Part
 */

const capitalised = (/** @type {string} */ text) => text[0].toUpperCase() + text.slice(1);

/** @template {Span} T @param {T[]} spans @param {number} time @returns {T} The last that has started, or else the first. */
export const spanAt = (spans, time) => spans[Math.max(0, indexFrom(spans, time + 0.002, (span) => span.start) - 1)];

export class Score {
  /** @param {import("musicality").Rhythm} rhythm @param {import("../store.js").Entry["names"]} names */
  constructor(rhythm, names) {
    this.rhythm = rhythm;
    this.beats = fromColumns(rhythm);
    this.eights = this.#group(rhythm.counts);
    this.bars = this.#group(rhythm.positions);
    this.parts = this.#nameParts(names);
  }

  /** What one count is called: dancers count a waltz in sixes. */
  get countName() {
    return { 2: "eight", 3: "six", 4: "eight" }[this.rhythm.meter ?? 4] ?? "count";
  }

  /** @param {Unit} unit @param {number} amount */
  unitName(unit, amount) {
    const name = unit === "bars" ? "bar" : this.countName;
    return amount === 1 ? name : name + (name === "six" ? "es" : "s");
  }

  /** The tempo of the piece that plays at a time. @param {number} time */
  tempoAt(time) {
    return Number(spanAt(this.rhythm.pieces, time)?.tempo ?? this.rhythm.tempo);
  }

  /** Where a beat gives way to the next. Before a pause, or last, it has the usual length. @param {number} index */
  endOf(index) {
    const { beats } = this;
    return beats[index + 1] && !followsPause(beats, index + 1) ? beats[index + 1].time : beats[index].time + periodAt(beats, index);
  }

  /** The whole eights or bars nearest a loop. A correction may have moved them since it was chosen. @param {Loop} loop */
  groupsIn({ start, end, unit }) {
    const groups = this[unit];
    const first = nearest(groups.map((group) => ({ time: group.start })), start);
    const last = nearest(groups.map((group) => ({ time: group.end })), end);
    return groups.slice(first, Math.max(first, last) + 1);
  }

  /** @param {Loop} loop @returns {Span} */
  spanOf(loop) {
    const groups = this.groupsIn(loop);
    return { start: groups[0].start, end: groups[groups.length - 1].end };
  }

  /** The part that a loop covers, if it covers just one. @param {Loop} loop */
  partOf(loop) {
    const { start, end } = this.spanOf(loop);
    return this.parts.find((part) => {
      const span = this.spanOf({ ...part, unit: loop.unit });
      return span.start === start && span.end === end;
    });
  }

  /** Such as "Chorus 2" or "Eights 5–8". @param {Loop} loop */
  nameOf(loop) {
    const numbers = this.groupsIn(loop).map((group) => group.number);
    const range = [...new Set([numbers[0], numbers.at(-1)])].join("–");
    return this.partOf(loop)?.name ?? `${capitalised(this.unitName(loop.unit, numbers.length))} ${range}`;
  }

  /** The rhythm for a file, with the person's names as its sections' labels. */
  withNames() {
    const sections = this.rhythm.sections.map((section) => {
      const part = spanAt(this.parts, section.start);
      return part.isRenamed ? { ...section, label: part.name } : section;
    });
    return { ...this.rhythm, sections };
  }

  /** Cut the beats wherever their labels start again, and number the groups as the count sheet does. @param {number[]} labels */
  #group(labels) {
    /** @type {Group[]} */
    const groups = [];
    let number = 0;
    labels.forEach((label, index) => {
      const opens = label === 1 || label < labels[index - 1];
      if (opens || index === 0) groups.push({ number: number += Number(opens), start: this.beats[index].time, end: 0 });
      groups[groups.length - 1].end = this.endOf(index);
    });
    return groups;
  }

  /** Sections in a row that have one name are one part, as they are for `musicality practice`. @param {import("../store.js").Entry["names"]} names @returns {Part[]} */
  #nameParts(names) {
    const { sections } = this.rhythm;
    const parts = sections.flatMap(({ start, label, name }, index) => {
      if (name && name === sections[index - 1]?.name) return [];
      let last = index;
      while (name && sections[last + 1]?.name === name) last++;
      return { start, end: sections[last].end, letter: label, name: name ? capitalised(name) : `Part ${label}` };
    });
    if (!parts.length) parts.push({ start: this.beats[0].time, end: this.endOf(this.beats.length - 1), letter: "A", name: "All" });
    return parts.map((part) => {
      const own = names.findLast(({ time }) => spanAt(parts, time) === part)?.name;
      const alike = parts.filter(({ name }) => name === part.name);
      const numbered = `${part.name}${part.name.endsWith(part.letter) ? "" : " "}${alike.indexOf(part) + 1}`;
      return { ...part, name: own ?? (alike.length > 1 ? numbered : part.name), isRenamed: Boolean(own) };
    });
  }
}
