// One table of what the user can do. The keys, the buttons and the help are all made from it.

import { Refusal } from "../beats/edits.js";
import { BAR, EIGHT } from "../beats/grid.js";
import { byId, element, hideToast, toast } from "../dom.js";
import * as fixes from "./fixes.js";
import * as moves from "./moves.js";
import * as proposals from "./proposals.js";
import * as sections from "./sections.js";

const NUDGE_SECONDS = 0.005;
const KEY_SIGNS = { ArrowLeft: "←", ArrowRight: "→", Escape: "Esc", Delete: "Del", Backspace: "⌫" };
const POINTER = [
  ["Go to a beat, or to any time", "click"],
  ["Move a beat", "drag its number"],
  ["Add a beat", "double-click"],
  ["Select a passage", "drag"],
  ["Move a section’s start", "drag it"],
  ["Rename a section", "double-click"],
  ["Scroll", "wheel"],
  ["Zoom", "Ctrl+wheel"],
];

let pointedMenu = null;

/** Groups of {name: [keys, description, action, repeats while held]}. */
function commandsFor(editor, tapper) {
  const { annotation, player, view } = editor;
  const travel = (direction) => () => {
    editor.mustBeFree();
    hideToast();
    annotation[direction]();
  };
  return {
    Listen: {
      play: [["Space"], "Play or pause", () => moves.togglePlay(editor)],
      back: [["ArrowLeft"], "Previous beat", () => moves.step(editor, -1), true],
      forward: [["ArrowRight"], "Next beat", () => moves.step(editor, 1), true],
      barBack: [["["], "Previous bar", () => moves.step(editor, -1, { byBar: true }), true],
      barForward: [["]"], "Next bar", () => moves.step(editor, 1, { byBar: true }), true],
      start: [["Home"], "Go to the start", () => editor.goTo(0)],
      nextDifference: [["N"], "Next difference from the model", () => moves.nextDifference(editor)],
      loop: [["L"], "Loop the passage, or this count", () => moves.toggleLoop(editor)],
      slower: [["S"], "Slow down, step by step", () => nextSpeed(player)],
      zoomIn: [["+", "="], "Zoom in", () => view.zoom(1.5, player.time()), true],
      zoomOut: [["-"], "Zoom out", () => view.zoom(1 / 1.5, player.time()), true],
    },
    Select: {
      extendBack: [["Shift+ArrowLeft"], "Select backwards", () => moves.extend(editor, -1), true],
      extend: [["Shift+ArrowRight"], "Select forwards", () => moves.extend(editor, 1), true],
      selectAll: [["Ctrl+A"], "Select all", () => editor.select([0, editor.sound.duration])],
      backOut: [["Escape"], "Dismiss, deselect, or end the loop", () => moves.backOut(editor)],
    },
    "The beat at the playhead": {
      barOne: [["1"], "This is a 1 of the bar", () => fixes.markAsOne(editor, BAR)],
      countOne: [["8"], "This is a 1 of the 8-count", () => fixes.markAsOne(editor, EIGHT)],
      add: [["A"], "Add a beat", () => fixes.addBeat(editor)],
      remove: [["Delete", "Backspace"], "Delete it, or a passage just selected", () => (editor.passage && !editor.isBeatPicked ? fixes.clear : fixes.deleteBeat)(editor)],
      earlier: [[","], "Move it, or the passage, 5 ms earlier", () => fixes.nudge(editor, -NUDGE_SECONDS), true],
      later: [["."], "Move it, or the passage, 5 ms later", () => fixes.nudge(editor, NUDGE_SECONDS), true],
      tap: [["T"], "Tap along", (event) => tapper.tap(event.timeStamp)],
    },
    "The passage, or the whole song": {
      double: [["D"], "Double the tempo", () => fixes.double(editor)],
      halve: [["H"], "Halve the tempo", () => fixes.halve(editor)],
      offBeat: [["O"], "Shift to the next off-beat", () => fixes.offBeat(editor, 1)],
      offBeatBack: [["Shift+O"], "Shift to the off-beat before", () => fixes.offBeat(editor, -1)],
      meter: [[..."234567"], "Beats in a bar", (event) => fixes.setMeter(editor, Number(event.key))],
      useModel: [["U"], "Use the model’s beats", () => fixes.useModel(editor)],
      fill: [["F"], "Fill the gaps with beats", () => fixes.fill(editor)],
      clear: [["X"], "Clear", () => fixes.clear(editor)],
    },
    "The section at the playhead": {
      startSection: [["B"], "Start one at this bar", () => sections.start(editor)],
      moveSection: [["M"], "Move the nearest start to this bar", () => sections.moveNearest(editor)],
      renameSection: [["E"], "Rename it", () => sections.rename(editor)],
      joinSection: [["J"], "Join it to the one before", () => sections.join(editor)],
      loopSection: [["K"], "Loop it", () => sections.loop(editor)],
    },
    "Doubts and proposals": {
      nextDoubt: [["G"], "Next doubt, with its other reading", () => proposals.nextDoubt(editor)],
      accept: [["Y"], "Accept the proposal, or the beats that you are comparing", (event) => proposals.accept(editor, event.type === "keydown")],
      compare: [["R"], "Hear the proposed beats, or yours", () => proposals.compare(editor)],
      keepMine: [["V"], "Mine is right", () => proposals.decline(editor, "refuse")],
      ask: [["P"], "Ask the tracker to go on from your corrections", () => proposals.askTracker(editor)],
    },
    Other: {
      undo: [["Ctrl+Z"], "Undo", travel("undo"), true],
      redo: [["Ctrl+Shift+Z", "Ctrl+Y"], "Redo", travel("redo"), true],
      check: [["C"], "Mark as checked, or not", () => fixes.toggleChecked(editor)],
      instead: [["I"], "Do what the message offers instead", () => byId("toast").querySelector("button")?.click()],
      help: [["?"], "These keys", () => byId("help").showModal()],
    },
  };
}

/** Run an action, and tell the user if it cannot be done. */
export function attempt(action) {
  try {
    action();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    toast(error.message, { bad: true });
  }
}

export function bindCommands(editor, tapper, signal) {
  const groups = commandsFor(editor, tapper);
  const commands = Object.assign({}, ...Object.values(groups));
  for (const button of document.querySelectorAll("[data-command]")) {
    const [[key], description, action] = commands[button.dataset.command];
    button.title = `${description} (${shown(key)})`;
    button.onclick = (event) => attempt(() => action(event));
    if (button.closest(".tools, #proposal") && shown(key).length < 4) button.dataset.key = shown(key);
  }
  byId("delete-beat").onclick = () => attempt(() => fixes.deleteBeat(editor));
  byId("deselect").onclick = () => editor.select(null);
  addEventListener("pointerdown", ({ target }) => { pointedMenu = target.closest("select"); }, { signal });
  addEventListener("keydown", (event) => {
    if (event.key === "Tab") pointedMenu = null;
    const [, , action, repeats] = Object.values(commands).find(([keys]) => keys.includes(keyOf(event))) ?? [];
    if (!action || belongsToControl(event)) return;
    if (event.target.matches("select, [type=number]")) event.target.blur();
    event.preventDefault();
    if (repeats || !event.repeat) attempt(() => action(event));
  }, { signal });
  // Firefox presses the focused button when Space is let go, even if its keydown was taken.
  addEventListener("keyup", (event) => event.key === " " && !belongsToControl(event) && event.preventDefault(), { signal });
  signal.addEventListener("abort", () => byId("help").close());
  fillHelp(groups);
}

function nextSpeed(player) {
  const speeds = [...byId("speed").options].map((option) => Number(option.value));
  player.set({ speed: speeds[(speeds.indexOf(player.speed) + 1) % speeds.length] });
}

function keyOf({ key = "", shiftKey, ctrlKey, metaKey, altKey }) {
  // Keyboards need Shift or AltGr for different signs, so for those only the sign itself matters.
  const isSign = /^[^a-z ]$/i.test(key);
  const name = key === " " ? "Space" : key.length === 1 ? key.toUpperCase() : key;
  const control = metaKey || (ctrlKey && !altKey);
  return `${altKey && !isSign ? "Alt+" : ""}${control ? "Ctrl+" : ""}${shiftKey && !isSign ? "Shift+" : ""}${name}`;
}

/** A menu takes letters and digits as the start of an option's name, but only while it is in use. */
export function menuTakes(menu, key) {
  if (CSS.supports("selector(:open)") && menu.matches(":open")) return true;
  return /^Arrow(Up|Down)$/.test(key) || (key !== "Escape" && menu !== pointedMenu && menu.id !== "speed");
}

function belongsToControl({ target, key, ctrlKey, metaKey }) {
  if (document.querySelector("dialog[open]")) return true;
  if (target.matches("select")) return menuTakes(target, key) && !ctrlKey && !metaKey;
  if (target.matches("[type=range]")) return /^(Arrow|Home)/.test(key);
  if (target.matches("[type=number]")) return /^([\d-]$|Arrow|Home|Backspace|Delete)/.test(key) || ((ctrlKey || metaKey) && key === "a");
  if (target.matches("[type=checkbox]")) return key === " " && target.matches(":focus-visible");
  return target.matches("input, textarea");
}

function shown(key) {
  const name = key.replace(/\w+$/, (last) => KEY_SIGNS[last] ?? last);
  return /Mac|iPad/.test(navigator.userAgent) ? name.replace("Ctrl+", "⌘") : name;
}

function fillHelp(groups) {
  const line = (text, keys) => element("p", {}, element("span", {}, text), ...keys.map((key) => element("kbd", {}, key)));
  const section = (title, lines) => element("section", {}, element("h3", {}, title), ...lines);
  const keyed = Object.entries(groups).map(([title, commands]) => (
    section(title, Object.values(commands).map(([keys, text]) => line(text, keys.map(shown))))));
  keyed.splice(2, 0, section("Pointer", POINTER.map(([text, how]) => line(text, [how]))));
  byId("help").querySelector(".key-groups").replaceChildren(...keyed);
}
