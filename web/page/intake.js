// @ts-check
// From a file, or from the store, to a song that can be played.

import { MusicalityError, decodeFile } from "musicality";
import { PLAIN_DRILL } from "./music/drill.js";
import { Song } from "./song/song.js";
import { RATE, interleave, toPcm, wavFile } from "./sound/pcm.js";
import * as store from "./store.js";
import { getTracker, loading } from "./tracker.js";

/** @typedef {import("./messages.js").Job} Job @typedef {import("./sound/pcm.js").Pcm} Pcm */

/** @param {Blob} file */
async function readPcm(file) {
  const pcm = await decodeFile(file).then(toPcm);
  // The decoded floats take 21 MB a minute until the garbage collector runs. Reserving memory that is never touched makes it run.
  setTimeout(() => new ArrayBuffer(2 ** 28));
  return pcm;
}

/** A file is stored before it is tracked, so that a failed download loses nothing. @param {File} file @param {Job} job */
export async function addSong(file, job) {
  job.step("Reading the file");
  const pcm = await readPcm(file);
  const id = await digest(pcm);
  job.signal.throwIfAborted();
  const known = await store.read("songs", id);
  if (known) return prepare(known, pcm, job);

  const [title, seconds] = [file.name.replace(/(?<=.)\.\w+$/, ""), pcm[0].length / RATE];
  const entry = { id, title, added: Date.now(), seconds, rhythm: null, hints: {}, names: [], drill: PLAIN_DRILL, kept: [] };
  // A video is mostly picture, so only its sound is kept.
  await store.write(entry, { sounds: file.size > 3 * pcm[0].byteLength ? wavFile([interleave(pcm, 1)], 2) : file });
  // This asks the browser not to clear our songs when the device runs low on space.
  navigator.storage.persist?.();
  return prepare(entry, pcm, job);
}

/** @param {import("./store.js").Entry} entry @param {Job} job */
export async function openSong(entry, job) {
  job.step("Opening");
  return prepare(entry, await readPcm(await store.read("sounds", entry.id) ?? new Blob()), job);
}

/** Track the song, unless that has been done. @param {import("./store.js").Entry} entry @param {Pcm} pcm @param {Job} job */
async function prepare(entry, pcm, job) {
  const { step, signal } = job;
  let activations = await store.read("activations", entry.id);
  if (!entry.rhythm || !activations) {
    const tracker = await waitForTracker(job);
    const audio = { sampleRate: RATE, numberOfChannels: 2, getChannelData: (/** @type {number} */ side) => pcm[side] };
    activations = await tracker.activations(audio, { signal, onProgress: (share) => step("Listening", share) });
    step("Counting", 1);
    entry = { ...entry, rhythm: await tracker.decode(activations, { hints: entry.hints, signal }) };
    if (!entry.rhythm?.tempo) {
      await store.remove(entry.id);
      throw new MusicalityError(`No beat was found in ${entry.title}`);
    }
    await store.write(entry, { activations });
  }
  return new Song(entry, pcm, activations);
}

/** The tracker, with its download as the job's progress. @param {Job} job */
export async function waitForTracker({ step }) {
  const show = () => (loading.share > 0 && loading.share < 1 ? step("Downloading the beat finder, once", loading.share) : step("Starting"));
  loading.addEventListener("change", show);
  show();
  return getTracker().finally(() => loading.removeEventListener("change", show));
}

/** A song is known by its sound, so adding it again opens it with its corrections. @param {Pcm} pcm */
async function digest(pcm) {
  const step = 101;
  const some = Int16Array.from({ length: pcm[0].length / step }, (_, index) => pcm[index % 2][index * step]);
  return new BigUint64Array(await crypto.subtle.digest("SHA-256", some))[0].toString(36);
}
