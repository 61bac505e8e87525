// @ts-check
// A drill as a WAV file. This plans it, and recording-worker.js makes it.

import counting from "#playback/counting.json";
import { planPass } from "../music/drill.js";
import { loadCueSounds } from "./cues.js";
import { RATE } from "./pcm.js";

/** The stretcher looks this far past the ends of what it plays. */
const MARGIN_SECONDS = 1;

/** @typedef {import("../song/song.js").Song} Song */

/** Lay the repeats end to end. Each pass starts at the track's second `at`. @param {Song} song @param {number} repeats */
export function planTrack({ score, drill, span }, repeats) {
  // A word starts before its beat.
  let seconds = drill.cue === "voice" && drill.countIn === "off" ? counting.stress_seconds : 0;
  const passes = Array.from({ length: drill.loop ? repeats : 1 }, (_, repeat) => {
    const countIn = drill.countIn === "always" || (drill.countIn === "once" && repeat === 0);
    const pass = { ...planPass(score, drill, { ...span, repeat, countIn }), at: seconds };
    seconds += pass.length;
    return pass;
  });
  return { passes, seconds };
}

/** @param {Song} song @param {number} repeats @param {Required<import("musicality").Watch>} watch @returns {Promise<Blob>} */
export async function recordTrack(song, repeats, { onProgress, signal }) {
  const [{ drill, span }, { passes, seconds }, cueSounds] = [song, planTrack(song, repeats), await loadCueSounds()];
  signal.throwIfAborted();
  const from = Math.max(0, Math.floor(span.start - MARGIN_SECONDS));
  /** @type {import("./recording-worker.js").Order} */
  const order = {
    pcm: song.pcm.map((channel) => channel.slice(from * RATE, (span.end + MARGIN_SECONDS) * RATE)),
    passes: passes.map((pass) => ({ ...pass, start: pass.start - from })),
    cues: passes.flatMap((pass) => pass.cues.map((cue) => {
      const { buffer, early } = cueSounds(cue, drill.cue);
      return { samples: buffer.getChannelData(0), frame: Math.round((pass.at + cue.at - early) * RATE) };
    })),
    length: Math.round(seconds * RATE),
  };
  const worker = new Worker(new URL("./recording-worker.js", import.meta.url), { type: "module" });
  return new Promise((resolve, reject) => {
    signal.addEventListener("abort", () => reject(signal.reason));
    worker.onerror = (event) => reject(new Error(event.message ?? "A part of the page could not be downloaded"));
    worker.onmessage = ({ data }) => (data instanceof Blob ? resolve(data) : onProgress(data));
    worker.postMessage(order, order.pcm.map((channel) => channel.buffer));
  }).finally(() => worker.terminate());
}
