// @ts-check
// The first screen's list of songs, and its line about the download.

import { byId, clock, element, setText, toast } from "#editor/dom.js";
import { icon } from "./controls.js";
import { ask, hideProblem, showProblem } from "./messages.js";
import * as store from "./store.js";
import { loading } from "./tracker.js";

export async function showList() {
  const entries = await store.allEntries();
  byId("home").classList.toggle("returning", entries.length > 0);
  byId("songs").replaceChildren(...entries.map(row));
}

/** @param {import("./store.js").Entry} entry */
function row(entry) {
  const { id, title, seconds, rhythm, kept } = entry;
  const facts = [clock(seconds), store.waiting.has(id) && "not stored", !rhythm && "not counted yet", kept.length && `${kept.length} ${kept.length > 1 ? "loops" : "loop"}`];
  const tempo = element("span", { className: "tempo" }, element("b", {}, rhythm?.tempo?.toFixed() ?? "–"), " ", element("small", {}, "BPM"));
  const words = element("span", { className: "words" }, element("b", {}, title), " ", element("small", {}, facts.filter(Boolean).join(" · ")));
  const remove = element("button", { className: "icon plain", ariaLabel: `Delete ${title}`, onclick: () => removeSong(entry) }, icon("bin"));
  return element("li", { className: "card" }, element("a", { href: `#${id}` }, words, " ", tempo), remove);
}

/** @param {import("./store.js").Entry} entry */
async function removeSong({ id, title }) {
  const detail = "Its corrections and loops go too. Your own file stays where it is.";
  if (await ask({ question: `Delete ${title}?`, detail, answer: "Delete" }) === null) return;
  hideProblem();
  await store.remove(id).then(() => toast(`Deleted ${title}.`), (error) => showProblem(`${title} was not deleted.`, error));
  byId("choose").focus();
}

addEventListener("stored", showList);
loading.addEventListener("change", () => {
  const { state, share } = loading;
  byId("readiness").dataset.state = state;
  setText(byId("readiness"), {
    loading: share > 0 && share < 1 ? `Downloading the beat finder, once: ${Math.floor(100 * share)}%` : "Starting",
    ready: "Ready, and works offline",
    "online only": "Ready, but this browser did not keep the page for offline use",
    failed: "The beat finder did not load",
  }[state]);
});
