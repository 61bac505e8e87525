// Other people's annotations, downloads, and the song's own name and place.

import { query, request, requestJson, songLink } from "../api.js";
import { toColumns } from "../beats/grid.js";
import { byId, element, reporting, setText, toast } from "../dom.js";
import { restoring } from "../list/bin.js";
import { refreshList } from "../list/list.js";

const ANOTHER_PERSON = "/"; // No name can be this.
const FORMAT_NAMES = {
  beats: "Beat list",
  counts: "Dancers’ counts",
  sections: "Section list",
  json: "JSON",
  csv: "Spreadsheet",
  jams: "JAMS",
  audacity: "Audacity labels",
  "sonic-visualiser": "Sonic Visualiser",
  midi: "MIDI tempo map",
  dawproject: "DAWproject, with the audio",
  rekordbox: "Rekordbox",
  traktor: "Traktor",
  reaper: "REAPER markers",
  edl: "DaVinci Resolve markers",
  premiere: "Premiere Pro markers",
  "final-cut": "Final Cut Pro markers",
  osu: "osu! timing points",
  stepmania: "StepMania timing",
  "click-wav": "Song with clicks",
  "click-mp3": "Song with clicks",
  cue: "Cue sheet",
  practice: "Practice track",
  sheet: "Count sheet",
  png: "Picture",
};

export function showTitle(id, person) {
  setText(byId("title"), person ? `${id} (${person})` : id);
  document.title = `${id} – musicality`;
}

export function bindFiles(song, editor, saver, signal) {
  saver.addEventListener("change", () => showTitle(saver.id, song.person), { signal });
  bindPeople(song);
  bindMoving(song, saver, signal);
  byId("format").append(...Object.entries(song.formats).map(([name, suffix]) => (
    new Option(`${FORMAT_NAMES[name] ?? name} (${suffix.replace(/.*\./, ".")})`, name))));
  byId("format").onchange = () => { byId("fps").disabled = !song.framed.includes(byId("format").value); };
  const button = byId("download");
  button.onclick = reporting("Cannot download", () => {
    button.disabled = true;
    return download(song, editor, saver).finally(() => { button.disabled = false; });
  });
}

function bindPeople({ key, people, person }) {
  const select = byId("person");
  const names = new Set(person ? [...people, person] : people);
  select.append(new Option("Main annotation", ""), ...[...names].map((name) => new Option(name, name)));
  select.append(new Option("Another person’s…", ANOTHER_PERSON));
  select.value = person ?? "";
  select.onchange = reporting("Cannot open that annotation", async () => {
    const chosen = select.value;
    select.value = person ?? "";
    const name = chosen === ANOTHER_PERSON ? prompt("Whose? It is saved beside the main one.")?.trim() : chosen;
    if (chosen && !name) return;
    await request(`/${key}${query(name)}`);
    location.hash = songLink(key, name);
  });
}

function bindMoving({ key, person }, saver, signal) {
  byId("rename").onclick = reporting("Not renamed", async () => {
    const name = prompt("A new name for this song’s files", saver.id.split("/").at(-1));
    if (name === null) return;
    saver.id = (await requestJson(`/${key}/name`, { method: "PUT", json: { name } })).id;
    if (!signal.aborted) showTitle(saver.id, person);
    await refreshList(true);
  });
  byId("remove").onclick = reporting("Not removed", async () => {
    if (!confirm(`Move ${saver.id} and its annotations to the bin?`)) return;
    await saver.flush();
    if (saver.status !== "saved") throw new Error("your edits are not saved yet");
    const { number } = await requestJson(`/${key}`, { method: "DELETE" });
    const offer = { label: "Put it back", run: restoring(number) };
    addEventListener("hashchange", () => toast(`${saver.id} is in the bin.`, { offer }), { once: true });
    location.replace("#");
  });
}

/** The practice track has the speed that is playing, and the passage or the loop if there is one. */
async function download({ formats, key }, editor, saver) {
  if (editor.trial) throw new Error("accept the proposed beats first, or dismiss them");
  const { beats, sections, player } = editor;
  const { artist, song: title } = saver.details;
  const format = byId("format").value;
  const options = { format, numbering: byId("numbering").value, fps: byId("fps").disabled ? "" : byId("fps").value, artist, title };
  const json = { ...toColumns(beats), sections, ...options, speed: player.speed, part: editor.passage ?? player.loop };
  await saver.flush();
  const isStale = (await requestJson(saver.path)).revision !== saver.revision;
  const response = await request(`/${key}/export`, { method: "POST", json });
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: saver.id.split("/").at(-1) + formats[format] }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  const warnings = JSON.parse(response.headers.get("Warnings"));
  if (isStale) warnings.unshift("It has this tab’s beats, but another tab or program has saved newer ones. Reload to get those");
  if (warnings.length) toast(`Downloaded. ${warnings.join(". ")}.`, { bad: true });
}
