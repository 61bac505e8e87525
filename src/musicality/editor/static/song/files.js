// Other people's annotations, earlier versions, and downloads.

import { query, request, requestJson, songLink } from "../api.js";
import { fromColumns, toColumns } from "../beats/grid.js";
import { byId, element, toast } from "../dom.js";

const ANOTHER_PERSON = "/"; // No name can be this.
const FORMAT_NAMES = {
  beats: "Beat list",
  json: "JSON",
  csv: "Spreadsheet",
  jams: "JAMS",
  audacity: "Audacity labels",
  "sonic-visualiser": "Sonic Visualiser",
  midi: "MIDI tempo map",
  rekordbox: "Rekordbox",
  "click-wav": "With clicks",
  "click-mp3": "With clicks",
  png: "Picture",
};

const reporting = (what, action) => (event) => (
  action(event).catch((error) => toast(`${what}: ${error.message}`, { bad: true })));

export function bindFiles(song, editor, saver, signal) {
  bindPeople(song);
  bindVersions(song, editor.annotation, saver, signal);
  byId("format").append(...Object.entries(song.formats).map(([name, suffix]) => (
    new Option(`${FORMAT_NAMES[name] ?? name} (${suffix.replace(/.*\./, ".")})`, name))));
  const button = byId("download");
  button.onclick = reporting("Cannot download", () => {
    button.disabled = true;
    return download(song, editor.beats).finally(() => { button.disabled = false; });
  });
}

function bindPeople({ key, people, person }) {
  const select = byId("person");
  const names = new Set(person ? [...people, person] : people);
  select.append(new Option("The main one", ""), ...[...names].map((name) => new Option(name, name)));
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

function bindVersions({ key, person }, annotation, saver, signal) {
  const select = byId("versions");
  const refresh = async () => {
    const { stamps } = await requestJson(`/${key}/versions${query(person)}`).catch(() => ({}));
    if (!stamps) return;
    const when = (stamp) => new Date(stamp / 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
    select.replaceChildren(new Option(stamps.length ? "Go back to…" : "None yet", ""));
    select.append(...stamps.reverse().map((stamp) => new Option(when(stamp), stamp)));
  };
  select.onchange = reporting("Cannot go back", async () => {
    const stamp = select.value;
    select.value = "";
    const content = await requestJson(`/${key}/versions/${stamp}${query(person)}`);
    annotation.edit(fromColumns(content, content.marks), { state: content.state });
    toast("The beats are back as they were then. Undo returns.");
  });
  saver.addEventListener("change", () => saver.status === "saved" && refresh(), { signal });
  refresh();
}

async function download({ formats, id, key }, beats) {
  const format = byId("format").value;
  const json = { ...toColumns(beats), format, numbering: byId("numbering").value };
  const response = await request(`/${key}/export`, { method: "POST", json });
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: id.split("/").at(-1) + formats[format] }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
