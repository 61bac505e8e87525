// @ts-check
// The two screens, and the ways in. The address names the open song, so Back and reloading work.

import { byId, hideToast } from "#editor/dom.js";
import { addSong, openSong } from "./intake.js";
import { showList } from "./list.js";
import { hideProblem, showProblem, withProgress } from "./messages.js";
import { showSong } from "./song/screen.js";
import { demoSong } from "./sound/demo.js";
import * as store from "./store.js";
import { getTracker, prepareTracker, releaseTracker } from "./tracker.js";

/** @type {(() => void) | undefined} */
let closeSong;

/** @param {import("./song/song.js").Song | null} [song] */
async function show(song) {
  closeSong?.();
  hideToast();
  byId("home").hidden = Boolean(song);
  byId("song").hidden = !song;
  document.title = song ? `${song.entry.title} · musicality` : "musicality practice";
  closeSong = song ? showSong(song) : undefined;
  const hash = song ? `#${song.entry.id}` : "";
  if (location.hash !== hash) history[song ? "pushState" : "replaceState"](null, "", hash || location.pathname);
  if (song) return releaseTracker();
  prepareTracker();
  await showList();
}

async function followAddress() {
  const entry = await store.read("songs", location.hash.slice(1));
  const retry = () => location.assign(`#${entry?.id}`);
  await show(entry && await withProgress(entry.title, { retry }, (job) => openSong(entry, job)));
}

/** One song opens. Several are added to the list. @param {File[]} files */
async function addFiles(files) {
  if (!files.length || document.querySelector("dialog[open]")) return;
  hideProblem();
  let song;
  for (const file of files) {
    song = await withProgress(file.name, { retry: () => addFiles(files) }, (job) => addSong(file, job));
    if (song === null) break;
  }
  if (song && files.length === 1) await show(song);
  else if (files.length > 1 || !closeSong) await show();
}

function loadTracker() {
  getTracker().catch((error) => showProblem("", error, loadTracker));
}

byId("choose").onclick = () => byId("file").click();
byId("file").onchange = () => {
  addFiles([...byId("file").files]);
  byId("file").value = "";
};
byId("demo").onclick = async () => {
  const file = await withProgress("Demo song.wav", {}, demoSong);
  if (file) await addFiles([file]);
};
byId("dismiss").onclick = hideProblem;
onhashchange = followAddress;
ondragover = (event) => {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  byId("drop").hidden = false;
};
ondragleave = () => (byId("drop").hidden = true);
ondrop = (event) => {
  event.preventDefault();
  byId("drop").hidden = true;
  addFiles([...event.dataTransfer?.files ?? []]);
};

if (!isSecureContext) showProblem("Browsers run this page only from an https:// address, or from localhost.");
else if (!location.hash) loadTracker();
followAddress();
