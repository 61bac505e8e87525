// @ts-check
// The Loop panel: the song's parts with their eights or bars, and the loops that were kept.

import { byId, clock, element, setText, toast } from "#editor/dom.js";
import { icon, withArrowKeys } from "../controls.js";
import { ask } from "../messages.js";
import { spanAt } from "../music/score.js";
import { colourOf } from "./strip.js";

/**
 * @typedef {import("./song.js").Song} Song
 * @typedef {import("../music/score.js").Part} Part
 * @typedef {import("../music/score.js").Group} Group
 * @typedef {import("../music/score.js").Unit} Unit
 * @typedef {import("../music/drill.js").Drill} Drill
 */

/** @type {(Group & {button: HTMLElement})[]} Every eight or bar that is listed. */
let cells = [];

/** Outline the eight or bar that is playing. @param {number} time */
export function markCurrent(time) {
  const button = spanAt(cells, time)?.button;
  if (!button || button.ariaCurrent) return;
  for (const cell of cells) cell.button.ariaCurrent = cell.button === button ? "true" : null;
}

/** @type {(one: Drill, other: Drill) => boolean} */
const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** @param {Song} song */
export function showLoops(song) {
  /** @type {Unit} */
  let unit = song.drill.loop?.unit ?? "eights";
  /** @type {Group | undefined} The first tap of a range, until the second comes. */
  let anchor;
  /** @type {{score?: unknown, unit?: Unit, kept?: unknown}} What the lists were last made from. */
  let listed = {};

  /** @param {import("../music/score.js").Loop | null} loop @param {Group} [first] */
  function choose(loop, first) {
    anchor = first;
    song.setDrill({ loop });
  }

  /** @param {Group} group */
  function tapGroup(group) {
    if (!anchor) choose({ start: group.start, end: group.end, unit }, group);
    else if (anchor === group) choose(null);
    else choose({ start: Math.min(anchor.start, group.start), end: Math.max(anchor.end, group.end), unit });
  }

  /** @param {Part} part @param {number} index */
  function partCard(part, index) {
    const { score } = song;
    const groups = score[unit].filter(({ start, end }) => spanAt(score.parts, Math.min(start + 0.1, end)) === part);
    const buttons = groups.map((group) => {
      const ariaLabel = group.number ? `${score.unitName(unit, 1)} ${group.number}` : "pickup";
      const button = element("button", { ariaLabel, onclick: () => tapGroup(group) }, String(group.number || "…"));
      cells.push({ ...group, button });
      return button;
    });
    const whole = groups.filter((group) => group.number).length;
    const facts = element("small", {}, `${clock(part.start)} · ${whole} ${score.unitName(unit, whole)}`);
    const onclick = () => choose(song.drill.loop && score.partOf(song.drill.loop) === part ? null : { start: part.start, end: part.end, unit });
    const rename = { className: "icon plain", ariaLabel: `Rename ${part.name}`, onclick: () => renamePart(song, part, index) };
    return element("li", { className: "card part", style: `--part: ${colourOf(part)}` },
      element("button", { className: "plain words", onclick }, element("b", {}, part.name), " ", facts),
      element("button", rename, icon("pen")),
      withArrowKeys(element("div", { className: "cells", role: "toolbar", ariaLabel: `${part.name}: ${score.unitName(unit, 2)}` }, ...buttons)));
  }

  /** @param {Drill} drill */
  function keptChip(drill) {
    const { loop, speed, rise, goal } = drill;
    const name = `${loop && song.score.nameOf(loop)} · ${Math.round(speed)}${rise && goal > speed ? `–${goal}` : ""}%`;
    const use = () => {
      [unit, anchor] = [loop?.unit ?? unit, undefined];
      song.setDrill(drill);
    };
    const remove = () => {
      song.change(({ kept }) => ({ kept: kept.filter((each) => !isSame(each, drill)) }));
      byId("loop-tab").focus();
    };
    return element("li", {}, element("button", { onclick: use }, name), element("button", { className: "icon", ariaLabel: `Delete the loop ${name}`, onclick: remove }, icon("cross")));
  }

  function refresh() {
    const { score, drill, span, entry: { kept } } = song;
    if (listed.score !== score || listed.unit !== unit) {
      [cells, anchor] = [[], undefined];
      byId("parts").replaceChildren(...score.parts.map(partCard));
      markCurrent(song.player.place().time);
    }
    if (listed.score !== score || listed.kept !== kept) byId("kept").replaceChildren(...kept.map(keptChip));
    listed = { score, unit, kept };
    if (!drill.loop) anchor = undefined;

    const looped = drill.loop && score.partOf(drill.loop);
    for (const { start, end, button } of cells) button.ariaPressed = String(Boolean(drill.loop) && start < span.end && end > span.start);
    score.parts.forEach((part, index) => (byId("parts").children[index].firstChild.ariaPressed = String(part === looped)));
    kept.forEach((each, index) => (byId("kept").children[index].firstChild.ariaPressed = String(isSame(each, drill))));
    byId("units").elements.unit.value = unit;
    setText(byId("eights-name"), score.unitName("eights", 2));
    setText(byId("loop-name"), drill.loop ? score.nameOf(drill.loop) : "Tap a part to loop it");
    setText(byId("loop-hint"), anchor ? "Tap another to extend" : drill.loop ? "Looping" : `or choose ${score.unitName(unit, 2)}`);
    byId("units").hidden = Boolean(drill.loop);
    byId("keep").hidden = byId("unloop").hidden = !drill.loop;
    byId("keep").ariaDisabled = String(kept.some((each) => isSame(each, drill)));
  }

  byId("units").onchange = () => {
    unit = byId("units").elements.unit.value;
    refresh();
  };
  byId("unloop").onclick = () => {
    choose(null);
    byId("loop-tab").focus();
  };
  byId("keep").onclick = () => {
    const { drill } = song;
    anchor = undefined;
    song.change(({ kept }) => ({ kept: [...kept.filter((each) => !isSame(each, drill)), drill] }));
    toast("Kept this loop, with its speed and count.");
  };
  return refresh;
}

/** A name is stored with a time, so it stays with its music when a correction moves the parts. @param {Song} song @param {Part} part @param {number} index */
async function renamePart(song, part, index) {
  const name = await ask({ question: "Rename this part", answer: "Rename", text: part.name });
  if (name === null || name === part.name) return;
  const isElsewhere = (/** @type {{time: number}} */ { time }) => spanAt(song.score.parts, time).start !== part.start;
  song.change(({ names }) => ({ names: [...names.filter(isElsewhere), ...name ? [{ time: (part.start + part.end) / 2, name }] : []] }));
  byId("parts").children[index]?.children[1].focus();
}
