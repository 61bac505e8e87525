// Opening a song, and putting its page together. Everything ends when `signal` does.

import { query, request, requestJson, songLink } from "../api.js";
import { byId, clock } from "../dom.js";
import { songAfter } from "../list/list.js";
import { Sound } from "../sound/sound.js";
import { startTimeline } from "../timeline/timeline.js";
import { Annotation } from "./annotation.js";
import { autosave, showTrouble } from "./autosave.js";
import { bindCommands } from "./commands.js";
import { bindControls } from "./controls.js";
import { bindDetails } from "./details.js";
import { Editor } from "./editor.js";
import { bindFiles, showTitle } from "./files.js";
import { keepPlace } from "./place.js";
import { Saver } from "./saver.js";
import { showStage } from "./stage.js";
import { Tapper } from "./tapper.js";
import { Tracking } from "./tracking.js";
import { bindVersions } from "./versions.js";

const UNREADABLE = 422;
const CUT_OFF_SECONDS = 0.5; // A header's length may be out by less.

/** With `afresh`, the song opens as if it had no annotation. */
export async function openSong(key, person, signal, afresh = false) {
  const toast = byId("toast"); // On this page it has a place of its own, where it covers nothing.
  byId("song-slot").replaceChildren(byId("song-page").content.cloneNode(true));
  byId("message").append(toast);
  signal.addEventListener("abort", () => {
    document.body.append(toast);
    byId("song-slot").replaceChildren();
  });
  try {
    const [song, sound] = await Promise.all([readSong(key, person, signal, afresh), readSound(key, signal)]);
    if (!signal.aborted) start({ ...song, key, person }, sound, signal);
  } catch (error) {
    if (signal.aborted) return;
    byId("save-status").textContent = "";
    byId("workbench").hidden = byId("checked").hidden = true;
    showTrouble(`Cannot open this song: ${error.message}`);
    byId("afresh").hidden = error.status !== UNREADABLE;
    byId("afresh").onclick = () => openSong(key, person, signal, true);
  }
}

async function readSong(key, person, signal, afresh) {
  const song = await requestJson(`/${key}${query(person) || "?"}${afresh ? "&afresh" : ""}`, { signal });
  showTitle(song.id, person);
  return song;
}

async function readSound(key, signal) {
  const response = await request(`/${key}/sound`, { signal });
  const sound = new Sound(new Int16Array(await response.arrayBuffer()), Number(response.headers.get("Sample-Rate")));
  const declared = Number(response.headers.get("Declared-Seconds"));
  byId("damage").hidden = sound.duration >= declared - CUT_OFF_SECONDS;
  byId("damage").textContent = `This file is damaged or cut short: only ${clock(sound.duration)} of its ${clock(declared)} can be played.`;
  return sound;
}

function start(song, sound, signal) {
  const path = `/${song.key}${query(song.person)}`;
  const saver = new Saver(path, `draft.${song.folderKey}${path}`, song);
  const annotation = new Annotation(saver.resumeDraft() ?? song.content);
  const tracking = new Tracking(song.key, annotation, signal);
  const editor = new Editor(annotation, tracking, sound);
  keepPlace(editor, `place.${song.folderKey}/${song.key}`, signal);
  signal.addEventListener("abort", () => editor.player.close());

  autosave(annotation, saver, signal);
  bindCommands(editor, new Tapper(editor, `taps.${song.folderKey}${path}`, signal), signal);
  bindControls(editor, signal);
  bindDetails(annotation, saver, signal);
  bindFiles(song, editor, saver, signal);
  bindVersions(song, editor, saver, signal);
  startTimeline(editor, (time) => showStage(editor, time), signal);
  byId("workbench").inert = false;
  tracking.start().then(() => linkNextSong(song, signal));
}

async function linkNextSong({ key, person }, signal) {
  const next = await songAfter(key);
  if (next && !signal.aborted) Object.assign(byId("next-song"), { href: songLink(next.key, person), ariaDisabled: false });
}
