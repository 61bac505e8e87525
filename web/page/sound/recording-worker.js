// @ts-check
// Makes a practice track a few seconds at a time, so that a long one takes no more memory than a short one.
//
// An OfflineAudioContext would hold the whole track, and in Firefox cannot stop to change speed. So this worker stands in
// for the audio thread: it gives the stretcher's worklet the four globals that it expects, and asks it for each block.

import moduleUrl from "signalsmith-stretch?url";
import counting from "#playback/counting.json";
import { CUE_GAIN, GATE_SECONDS, MUSIC_GAIN, stretchOf } from "./mix.js";
import { RATE, interleave, wavFile } from "./pcm.js";

/**
 * @typedef {object} Order
 * @property {import("./pcm.js").Pcm} pcm
 * @property {(import("../music/drill.js").Pass & {at: number})[]} passes
 * @property {{samples: Float32Array, frame: number}[]} cues
 * @property {number} length In frames.
 */

/** A worklet makes this many frames at once. */
const QUANTUM = 128;
const BLOCK = 512 * QUANTUM;

/** @returns {Promise<{call(name: string, input: unknown): void, process(output: Float32Array[]): void}>} */
async function loadStretcher() {
  /** @type {any} */
  const port = {};
  /** @type {any} */
  let processor;
  Object.assign(globalThis, {
    sampleRate: RATE,
    currentTime: -BLOCK / RATE,
    AudioWorkletProcessor: class { port = port; },
    registerProcessor: (/** @type {string} */ _, /** @type {any} */ Processor) => (processor = new Processor({})),
  });
  const ready = new Promise((resolve) => (port.postMessage = resolve));
  await import(/* @vite-ignore */ moduleUrl);
  await ready;
  return { call: (name, input) => port.onmessage({ data: [0, name, input] }), process: (output) => processor.process([[]], [output]) };
}

/** @param {Order} order */
async function record({ pcm, passes, cues, length }) {
  const [stretcher, blocks] = [await loadStretcher(), /** @type {Blob[]} */ ([])];
  const mix = [new Float32Array(BLOCK), new Float32Array(BLOCK)];
  const ease = 1 - Math.exp(-1 / (GATE_SECONDS * RATE));
  let [scheduled, current, gain] = [0, 0, 0];
  stretcher.call("addBuffers", pcm);
  // The block before the first lets the stretcher settle.
  for (let first = -BLOCK; first < length; first += BLOCK) {
    for (let offset = 0; offset < BLOCK; offset += QUANTUM) {
      const currentTime = (first + offset) / RATE;
      Object.assign(globalThis, { currentTime });
      if (passes[scheduled] && !(currentTime <= passes[scheduled - 1]?.at)) stretcher.call("schedule", stretchOf(passes[scheduled++]));
      stretcher.process(mix.map((channel) => channel.subarray(offset, offset + QUANTUM)));
    }
    // The music is gated as it is in the player.
    for (let index = 0; index < BLOCK; index++) {
      const soon = (first + index) / RATE + counting.fade_seconds;
      if (soon >= passes[current + 1]?.at) current++;
      const isOpen = soon >= passes[current].at + passes[current].lead && soon < length / RATE;
      gain += ease * (Number(isOpen) - gain);
      mix[0][index] *= MUSIC_GAIN * gain;
      mix[1][index] *= MUSIC_GAIN * gain;
    }
    for (const { samples, frame } of cues) for (const channel of mix) addCue(channel, samples, frame - first);
    if (first >= 0) blocks.push(interleave(mix.map((channel) => channel.subarray(0, length - first))));
    postMessage(Math.max(0, first / length));
  }
  return wavFile(blocks, 2);
}

/** @param {Float32Array} channel @param {Float32Array} samples @param {number} offset */
function addCue(channel, samples, offset) {
  const stop = Math.min(samples.length, channel.length - offset);
  for (let index = Math.max(0, -offset); index < stop; index++) channel[offset + index] += CUE_GAIN * samples[index];
}

onmessage = ({ data }) => record(data).then((track) => postMessage(track), reportError);
