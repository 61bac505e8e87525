// @ts-check
// Sound as the page holds it: 16-bit stereo, which takes half the memory of floats.

/** @typedef {Int16Array<ArrayBuffer>[]} Pcm The left and the right channel. */

/** The rate that `decodeFile` gives. */
export const RATE = 44100;
export const FULL_SCALE = 32768;
const SAMPLES_AT_ONCE = 1 << 20;

/** @param {Float32Array} samples @param {Int16Array} output @param {number} first @param {number} step */
function quantise(samples, output, first, step) {
  for (let index = 0; index < samples.length; index++) {
    output[first + step * index] = Math.max(-FULL_SCALE, Math.min(FULL_SCALE - 1, Math.round(samples[index] * FULL_SCALE)));
  }
}

/** It works a little at a time, so that the page still answers. @param {import("musicality").Channels} audio @returns {Promise<Pcm>} */
export async function toPcm(audio) {
  const length = audio.getChannelData(0).length;
  const pcm = [new Int16Array(length), new Int16Array(length)];
  for (let start = 0; start < length; start += SAMPLES_AT_ONCE) {
    const read = (/** @type {number} */ channel) => audio.getChannelData(channel % audio.numberOfChannels).subarray(start, start + SAMPLES_AT_ONCE);
    pcm.forEach((output, side) => {
      // Surround sound has its singer in the third channel.
      const centre = audio.numberOfChannels > 4 && read(2);
      quantise(centre ? read(side).map((sample, index) => (sample + centre[index]) / 2) : read(side), output, start, 1);
    });
    await new Promise((resolve) => setTimeout(resolve));
  }
  return pcm;
}

/** The frames of a WAV file. @param {Float32Array[]} channels */
export function interleave(channels) {
  const frames = new Int16Array(channels.length * channels[0].length);
  channels.forEach((samples, index) => quantise(samples, frames, index, channels.length));
  return new Blob([frames]);
}

/** @param {Blob[]} blocks From `interleave`. @param {number} channels */
export function wavFile(blocks, channels) {
  const size = blocks.reduce((sum, block) => sum + block.size, 0);
  const [words, halves] = [(/** @type {number[]} */ ...values) => Uint32Array.from(values), (/** @type {number[]} */ ...values) => Uint16Array.from(values)];
  const format = [words(16), halves(1, channels), words(RATE, 2 * channels * RATE), halves(2 * channels, 16)];
  return new Blob(["RIFF", words(36 + size), "WAVEfmt ", ...format, "data", words(size), ...blocks], { type: "audio/wav" });
}
