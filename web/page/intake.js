// @ts-check
// From a file, or from the store, to a song that can be played.

import { MusicalityError, decodeFile } from "musicality";
import { PLAIN_DRILL } from "./music/drill.js";
import { Song } from "./song/song.js";
import { RATE, interleave, toPcm, wavFile } from "./sound/pcm.js";
import * as store from "./store.js";
import { getTracker, loading } from "./tracker.js";

/** @typedef {import("./messages.js").Job} Job @typedef {import("musicality").Channels} Channels */

/** A file is stored before it is tracked, so that a failed download loses nothing. @param {File} file @param {Job} job */
export async function addSong(file, job) {
  job.step("Reading the file");
  const audio = await decodeFile(file);
  const id = await digest(audio);
  job.signal.throwIfAborted();
  const known = await store.read("songs", id);
  if (known) return prepare(known, audio, job);

  const [title, seconds] = [file.name.replace(/(?<=.)\.\w+$/, ""), audio.getChannelData(0).length / RATE];
  const entry = { id, title, added: Date.now(), seconds, rhythm: null, hints: {}, names: [], drill: PLAIN_DRILL, kept: [] };
  await store.write(entry, { sounds: smallestSound(file, audio, seconds) });
  // This asks the browser not to clear our songs when the device runs low on space.
  navigator.storage.persist?.();
  return prepare(entry, audio, job);
}

/** @param {import("./store.js").Entry} entry @param {Job} job */
export async function openSong(entry, job) {
  job.step("Opening");
  return prepare(entry, await decodeFile(await store.read("sounds", entry.id) ?? new Blob()), job);
}

/** Track the song, unless that has been done. @param {import("./store.js").Entry} entry @param {Channels} audio @param {Job} job */
async function prepare(entry, audio, job) {
  const { step, signal } = job;
  let activations = await store.read("activations", entry.id);
  if (!entry.rhythm || !activations) {
    const tracker = await waitForTracker(job);
    activations = await tracker.activations(audio, { signal, onProgress: (share) => step("Listening", share) });
    step("Counting", 1);
    entry = { ...entry, rhythm: await tracker.decode(activations, { hints: entry.hints, signal }) };
    if (!entry.rhythm?.tempo) {
      await store.remove(entry.id);
      throw new MusicalityError(`No beat was found in ${entry.title}`);
    }
    await store.write(entry, { activations });
  }
  const pcm = await toPcm(audio);
  signal.throwIfAborted();
  return new Song(entry, pcm, activations);
}

/** The tracker, with its download as the job's progress. @param {Job} job */
export async function waitForTracker({ step }) {
  const show = () => (loading.share > 0 && loading.share < 1 ? step("Downloading the beat finder, once", loading.share) : step("Starting"));
  loading.addEventListener("change", show);
  show();
  return getTracker().finally(() => loading.removeEventListener("change", show));
}

/** A video is mostly picture, so only its sound is kept. @param {File} file @param {Channels} audio @param {number} seconds */
function smallestSound(file, audio, seconds) {
  if (audio.numberOfChannels > 2 || file.size < 1.1 * seconds * RATE * 2 * audio.numberOfChannels) return file;
  return wavFile([interleave(Array.from({ length: audio.numberOfChannels }, (_, index) => audio.getChannelData(index)))], audio.numberOfChannels);
}

/** A song is known by its sound, so adding it again opens it with its corrections. @param {Channels} audio */
async function digest(audio) {
  const [step, channels] = [101, audio.numberOfChannels];
  const all = Array.from({ length: channels }, (_, index) => audio.getChannelData(index));
  const some = Float32Array.from({ length: all[0].length / step }, (_, index) => all[index % channels][index * step]);
  return new BigUint64Array(await crypto.subtle.digest("SHA-256", some))[0].toString(36);
}
