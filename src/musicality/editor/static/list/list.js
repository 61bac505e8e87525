// The list of songs.

import { requestJson, songLink } from "../api.js";
import { isSettled } from "../beats/readings.js";
import { byId, element, plural } from "../dom.js";
import { THIS_TAB, changeSetting, recall, remember, settings } from "../storage.js";

const ROWS_AT_A_TIME = 100;
const FIRST_POLL_MS = 200; // The tempo of a song that was just saved is known by then.
const POLL_MS = 1500;

const collator = new Intl.Collator(undefined, { numeric: true });
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const tempoOf = (song) => (song.state === "new" ? song.modelTempo : song.tempo);
const isDone = (song) => Boolean(song.problem) || !["new", "suggested", "edited"].includes(song.state);
const ORDERS = {
  name: () => 0,
  tempo: (a, b) => (tempoOf(a) ?? 1e9) - (tempoOf(b) ?? 1e9),
  doubt: (a, b) => isDone(a) - isDone(b) || (b.doubtSeconds ?? -1) - (a.doubtSeconds ?? -1),
  confidence: (a, b) => isDone(a) - isDone(b) || (a.confidence ?? 2) - (b.confidence ?? 2),
};

let listing = { songs: [] };
let matches = [];
let shown = ROWS_AT_A_TIME;
let scrolled = 0;
let timer = 0;
let latest = 0;

export function showList() {
  byId("list").hidden = false;
  scrollTo(0, scrolled);
  return refreshList(true);
}

export function hideList() {
  if (!byId("list").hidden) scrolled = scrollY;
  byId("list").hidden = true;
  clearTimeout(timer);
}

/** The server's listing, which also has the folder's name and limits. */
export async function currentListing() {
  if (!("folder" in listing)) await refreshList(true);
  return listing;
}

/** The song below this one, as the list was last ordered. After the last comes the first that is not done. */
export async function songAfter(key) {
  await currentListing();
  const index = matches.findIndex((song) => song.key === key);
  const waiting = matches.find((song) => song.key !== key && !isDone(song));
  return (index >= 0 && isDone(matches[index]) && waiting) || (matches[index + 1] ?? waiting);
}

export async function refreshList(rescan) {
  clearTimeout(timer);
  const ticket = ++latest;
  let again = true;
  let wait = POLL_MS;
  try {
    const answer = await requestJson(rescan ? "?rescan" : "");
    if (ticket !== latest) return;
    listing = answer;
    listing.songs.sort((a, b) => collator.compare(a.id, b.id));
    for (const song of listing.songs) {
      song.words = plain([song.id, song.artist, song.song, song.tags, song.fileTags].join(" "));
      song.doubts = song.doubts?.filter((doubt) => !isSettled(doubt, song.confirmed ?? []));
      song.doubtSeconds = song.doubts?.reduce((sum, { start, end }) => sum + end - start, 0);
    }
    again = listing.busy;
    if (rescan) wait = FIRST_POLL_MS;
    rescan = false;
    drawHeading();
    drawRows();
  } catch (error) {
    byId("progress").textContent = `Cannot list the songs: ${error.message}`;
  }
  if (again && !byId("list").hidden) timer = setTimeout(() => refreshList(rescan), wait);
}

function drawHeading() {
  const { folder, songs, busy } = listing;
  const checked = songs.filter((song) => song.state === "checked").length;
  const waiting = songs.filter((song) => !song.problem && !("confidence" in song)).length;
  const parts = [plural(songs.length, "song"), `${checked.toLocaleString("en")} checked`];
  if (busy && waiting) parts.push(`the model has ${waiting.toLocaleString("en")} to hear`);
  if (!byId("list").hidden) document.title = `${folder} – musicality`;
  byId("folder").textContent = folder;
  byId("progress").textContent = parts.join(" · ");
}

function drawRows() {
  const words = plain(byId("search").value).split(/\s+/);
  const state = byId("state-filter").value;
  matches = listing.songs
    .filter((song) => (!state || song.state === state) && words.every((word) => song.words.includes(word)))
    .sort(ORDERS[byId("order").value]);
  // Rows that have not changed stay, so that new figures do not take a click or the focus away.
  const rows = byId("rows");
  const wanted = matches.slice(0, shown).map(rowOf);
  wanted.forEach((row, index) => {
    const present = rows.children[index];
    if (!present) rows.append(row);
    else if (!present.isEqualNode(row)) present.replaceWith(row);
  });
  while (rows.children.length > wanted.length) rows.lastChild.remove();
  byId("nothing").hidden = matches.length > 0;
  byId("nothing").textContent = listing.songs.length
    ? "No song matches."
    : "No songs yet. Drop audio or video files here, or record one.";
}

function rowOf(song) {
  const doubts = song.doubts?.length && !isDone(song) && plural(song.doubts.length, "doubt");
  const about = song.problem ?? [song.artist, song.song, ...(song.tags ?? []), doubts].filter(Boolean).join(" · ");
  const tempo = tempoOf(song);
  return element(
    "a",
    { className: "song-row", href: songLink(song.key) },
    element("span", { className: "name" },
      element("strong", {}, song.id),
      element("small", { className: song.problem ? "bad" : "" }, about)),
    element("span", { className: `state ${song.state}` }, song.state),
    element("span", {}, tempo ? `${tempo.toFixed(1)} ` : "", element("small", {}, tempo ? "BPM" : tempo === null ? "no beat" : "")),
    element("span", { className: "confidence" }, ...confidenceOf(song)),
  );
}

function confidenceOf({ confidence, modelTempo }) {
  if (typeof confidence !== "number" || modelTempo === null) return [];
  const percent = `${Math.round(100 * confidence)}%`;
  const fill = element("div", { className: confidence < 0.5 ? "doubtful" : confidence < 0.75 ? "unsure" : "" });
  fill.style.width = percent;
  return [element("div", { className: "level" }, fill), percent];
}

// The order is a habit, and a filter is only for the task in hand.
if (settings.order in ORDERS) byId("order").value = settings.order;
for (const id of ["search", "state-filter"]) byId(id).value = recall(id, THIS_TAB) ?? "";

for (const id of ["search", "state-filter", "order"]) {
  byId(id).addEventListener("input", ({ target }) => {
    if (id === "order") changeSetting(id, target.value);
    else remember(id, target.value, THIS_TAB);
    shown = ROWS_AT_A_TIME;
    drawRows();
  });
}

new IntersectionObserver(([end]) => {
  if (!end.isIntersecting || shown >= matches.length) return;
  shown += ROWS_AT_A_TIME;
  drawRows();
}, { rootMargin: "600px" }).observe(byId("more"));
