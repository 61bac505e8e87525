// @ts-check
// The song's screen: it joins the stage and the panels to a song, and takes the keys.

import { byId, clock, setText } from "#editor/dom.js";
import { withArrowKeys } from "../controls.js";
import { ask } from "../messages.js";
import { prepareTracker } from "../tracker.js";
import { showFiles } from "./files.js";
import { showFixes } from "./fixes.js";
import { showLoops } from "./loops.js";
import { showSettings } from "./settings.js";
import { showStage } from "./stage.js";

/** The button that each key presses. */
const KEYS = { " ": "play", ArrowLeft: "back", ArrowRight: "forward", ",": "beat-back", ".": "beat-forward", 1: "one", "-": "slower", "+": "faster" };

/** Each view binds its controls, and returns a function that brings them up to date. @param {import("./song.js").Song} song @returns {() => void} Closes the song. */
export function showSong(song) {
  const listeners = new AbortController();
  const views = [showHeading, showStage, showLoops, showSettings, showFixes, showFiles].map((show) => show(song, listeners.signal));
  const refresh = () => views.forEach((view) => view());
  song.addEventListener("change", refresh, listeners);
  addEventListener("keydown", pressButton, listeners);
  selectTab(byId("loop-tab"));
  refresh();
  byId("play").focus();
  return () => {
    song.close();
    listeners.abort();
    byId("sheet").close();
  };
}

/** @param {import("./song.js").Song} song */
function showHeading(song) {
  byId("title").onclick = async () => {
    const title = await ask({ question: "Rename this song", answer: "Rename", text: song.entry.title });
    if (title) song.change(() => ({ title }));
  };
  return () => {
    const { entry: { title, seconds }, score } = song;
    const eights = score.eights[score.eights.length - 1].number;
    setText(byId("title"), title);
    const tempi = score.rhythm.pieces.map(({ start }) => Math.round(score.tempoAt(start)));
    setText(byId("facts"), `${[...new Set([Math.min(...tempi), Math.max(...tempi)])].join("–")} BPM · ${eights} ${score.unitName("eights", eights)} · ${clock(seconds)}`);
  };
}

/** @param {KeyboardEvent} event */
function pressButton(event) {
  const [id, target] = [KEYS[/** @type {keyof KEYS} */ (event.key)], /** @type {HTMLElement} */ (event.target)];
  const isTaken = target.matches(event.key === " " ? "input, select, button" : "input, select") || document.querySelector("dialog[open]");
  if (!id || isTaken || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  byId(id).click();
}

/** @param {HTMLElement} chosen */
function selectTab(chosen) {
  for (const tab of byId("tabs").children) {
    Object.assign(tab, { ariaSelected: String(tab === chosen), tabIndex: tab === chosen ? 0 : -1 });
    byId(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
  if (chosen.matches("#fix-tab, #save-tab")) prepareTracker();
  byId("panels").scrollTop = 0;
  byId("song").classList.remove("big");
  byId("count").ariaPressed = "false";
}

withArrowKeys(byId("tabs"), selectTab);
for (const tab of byId("tabs").children) tab.onclick = () => selectTab(tab);
