// @ts-check
// Sound as the page holds it: 16-bit stereo, which takes half the memory of floats.

/** @typedef {Int16Array<ArrayBuffer>[]} Pcm The left and the right channel. */
/** @typedef {Float32Array | Int16Array} Samples */

/** The rate that `decodeFile` gives. */
export const RATE = 44100;
export const FULL_SCALE = 32768;
const SAMPLES_AT_ONCE = 1 << 20;

/** Write samples times `scale` to every `step`th place. @param {Samples} samples @param {Int16Array} output */
function quantise(samples, output, step = 1, scale = FULL_SCALE) {
  for (let index = 0; index < samples.length; index++) {
    output[step * index] = Math.max(-FULL_SCALE, Math.min(FULL_SCALE - 1, Math.floor(samples[index] * scale + 0.5)));
  }
}

/** It works a little at a time, so that the page still answers. @param {import("musicality").Channels<Float32Array>} audio @returns {Promise<Pcm>} */
export async function toPcm(audio) {
  const length = audio.getChannelData(0).length;
  const pcm = [new Int16Array(length), new Int16Array(length)];
  for (let start = 0; start < length; start += SAMPLES_AT_ONCE) {
    const read = (/** @type {number} */ channel) => audio.getChannelData(channel % audio.numberOfChannels).subarray(start, start + SAMPLES_AT_ONCE);
    pcm.forEach((output, side) => {
      // Surround sound has its singer in the third channel.
      const centre = audio.numberOfChannels > 4 && read(2);
      quantise(centre ? read(side).map((sample, index) => (sample + centre[index]) / 2) : read(side), output.subarray(start));
    });
    await new Promise((resolve) => setTimeout(resolve));
  }
  return pcm;
}

/** The frames of a WAV file. 16-bit samples need a `scale` of 1. @param {Samples[]} channels */
export function interleave(channels, scale = FULL_SCALE) {
  const frames = new Int16Array(channels.length * channels[0].length);
  channels.forEach((samples, index) => quantise(samples, frames.subarray(index), channels.length, scale));
  return new Blob([frames]);
}

/** @param {Blob[]} blocks From `interleave`. @param {number} channels */
export function wavFile(blocks, channels) {
  const size = blocks.reduce((sum, block) => sum + block.size, 0);
  const [words, halves] = [(/** @type {number[]} */ ...values) => Uint32Array.from(values), (/** @type {number[]} */ ...values) => Uint16Array.from(values)];
  const format = [words(16), halves(1, channels), words(RATE, 2 * channels * RATE), halves(2 * channels, 16)];
  return new Blob(["RIFF", words(36 + size), "WAVEfmt ", ...format, "data", words(size), ...blocks], { type: "audio/wav" });
}
