// @ts-check
// The tracker, for any host. types.d.ts describes it.

import { channelsOf, decodeFile, fingerprint } from "./audio.js";
import { Engine, unlessAborted } from "./engine.js";

/** The frame network takes about this share of the time, and the decoder the rest. */
const NETWORK_SHARE = 0.85;

/**
 * @param {import("./engine.js").Spawn} spawn @param {import("./types.js").Watch} watch
 * @returns {Promise<import("./types.js").Tracker>}
 */
export async function startTracker(spawn, watch) {
  const engine = new Engine(spawn);
  await engine.start(watch);
  /** @type {{key: unknown, activations: Uint8Array} | undefined} What `track` was last given. */
  let latest;

  /** @param {unknown} audio @param {number | undefined} sampleRate @param {import("./types.js").Watch} watch @returns {Promise<Uint8Array>} */
  async function activationsOf(audio, sampleRate, watch) {
    const { channels, rate } = channelsOf(isFile(audio) ? await unlessAborted(decodeFile(audio), watch.signal) : audio, sampleRate);
    const copies = channels.map((channel) => channel.slice());
    return engine.call("activations", [copies, rate], watch, copies.map((copy) => copy.buffer));
  }

  /** @type {import("./types.js").Tracker["decode"]} */
  const decode = (activations, { hints, signal } = {}) => engine.call("decode", [activations, JSON.stringify(hints ?? {})], { signal });

  return {
    async track(/** @type {unknown} */ audio, /** @type {any[]} */ ...rest) {
      const [sampleRate, { hints, onProgress, signal }] = rateAndOptions(rest);
      const watch = { signal, onProgress: (/** @type {number} */ share) => onProgress?.(NETWORK_SHARE * share) };
      // A program may fill one array with song after song, so samples are known by their values.
      const key = isFile(audio) ? audio : fingerprint(channelsOf(audio, sampleRate));
      if (key !== latest?.key) latest = { key, activations: await activationsOf(audio, sampleRate, watch) };
      const rhythm = await decode(latest.activations, { hints, signal });
      onProgress?.(1);
      return rhythm;
    },
    activations: (/** @type {unknown} */ audio, /** @type {any[]} */ ...rest) => activationsOf(audio, ...rateAndOptions(rest)),
    decode,
    format: (rhythm, format, { title = "" } = {}) => engine.call("format", [JSON.stringify(rhythm), format, title], {}),
    close: () => engine.close(),
  };
}

/** @param {unknown} audio @returns {audio is Blob} */
const isFile = (audio) => audio instanceof Blob && "OfflineAudioContext" in globalThis;

/** Only samples need a rate, so it may be left out. @param {any[]} rest @returns {[number | undefined, import("./types.js").TrackOptions]} */
function rateAndOptions([first, second]) {
  return first && typeof first === "object" ? [undefined, first] : [first, second ?? {}];
}
