// @ts-check
// From what a caller gives to arrays of samples.

import { BlobSource, Input, MATROSKA, MP4, QTFF, WEBM } from "mediabunny";
import { MusicalityError } from "./errors.js";

/** A browser decodes a file whole, at 21 MB a minute. */
const [MAX_MINUTES, MAX_BYTES] = [20, 2 ** 30];
/** Most music has this rate, so the browser's own resampling seldom comes into it. */
const FILE_RATE = 44100;

/** @type {typeof import("./types.js").decodeFile} */
export async function decodeFile(file) {
  const name = file instanceof File ? file.name : "the file";
  /** @param {number} seconds */
  const checkLength = (seconds) => {
    if (seconds > 60 * MAX_MINUTES) throw new MusicalityError(`${name} is longer than the limit of ${MAX_MINUTES} minutes`);
  };
  if (file.size > MAX_BYTES) throw new MusicalityError(`${name} is larger than the limit of 1 GB`);
  checkLength(await statedLength(file));
  const content = await file.arrayBuffer();
  nameMp3Encoder(new Uint8Array(content));
  const buffer = await new OfflineAudioContext(1, 1, FILE_RATE).decodeAudioData(content).catch(() => {
    throw new MusicalityError(`${name} has no sound that this browser can decode; MP3 and WAV work everywhere`);
  });
  const delay = await soundDelay(file);
  checkLength(delay + buffer.duration);
  return delay > 0 ? afterSilence(delay, buffer) : buffer;
}

/** The seconds from the start of a video's picture, which is time 0, to its sound. Browsers leave them out. @param {Blob} file */
async function soundDelay(file) {
  const input = new Input({ source: new BlobSource(file), formats: [MP4, QTFF, MATROSKA, WEBM] });
  try {
    const [picture, sound] = [await input.getPrimaryVideoTrack(), await input.getPrimaryAudioTrack()];
    // Frames before 0 have been trimmed away, and are never shown.
    return picture && sound ? await sound.getFirstTimestamp() - Math.max(0, await picture.getFirstTimestamp()) : 0;
  } catch {
    // The browser has decoded the file, so it is in another format, such as MP3.
    return 0;
  } finally {
    input.dispose();
  }
}

/** @param {number} seconds @param {AudioBuffer} sound */
function afterSilence(seconds, sound) {
  const { length, numberOfChannels, sampleRate } = sound;
  const start = Math.round(seconds * sampleRate);
  const whole = new AudioBuffer({ length: start + length, numberOfChannels, sampleRate });
  for (let channel = 0; channel < numberOfChannels; channel++) whole.copyToChannel(sound.getChannelData(channel), channel, start);
  return whole;
}

/**
 * Firefox skips an MP3's encoder delay only if it knows the encoder's name. FFmpeg signs some files "Lavf", and their
 * beats would be 13 ms late, so they are signed "Lavc" instead.
 * @param {Uint8Array} bytes
 */
function nameMp3Encoder(bytes) {
  const textAt = (/** @type {number} */ start) => String.fromCharCode(...bytes.subarray(start, start + 200));
  // An ID3 tag has a header of 10 bytes, whose last four give its size, 7 bits in each.
  const frame = textAt(0).startsWith("ID3") ? 10 + bytes.subarray(6, 10).reduce((size, byte) => (size << 7) | byte) : 0;
  const header = /^\xff.{12,37}(Xing|Info).{116}Lavf/s.exec(textAt(frame));
  if (header) bytes[frame + header[0].length - 1] = "c".charCodeAt(0);
}

/** The seconds that a file's header states, or 0. Decoding hours of sound would end the page. @param {Blob} file */
async function statedLength(file) {
  if (!("Audio" in globalThis)) return 0;
  const player = Object.assign(new Audio(), { preload: "metadata", src: URL.createObjectURL(file) });
  // A phone that is saving power may load nothing, and say nothing.
  await new Promise((resolve) => setTimeout(player.onloadedmetadata = player.onerror = resolve, 3000));
  const seconds = Number.isFinite(player.duration) ? player.duration : 0;
  URL.revokeObjectURL(player.src);
  player.removeAttribute("src");
  player.load();
  return seconds;
}

/** @param {any} audio @param {number} [sampleRate] @returns {{channels: (Float32Array | Int16Array)[], rate: number}} */
export function channelsOf(audio, sampleRate) {
  if (audio?.getChannelData) {
    const channels = Array.from({ length: audio.numberOfChannels }, (_, index) => audio.getChannelData(index));
    return { channels, rate: audio.sampleRate };
  }
  // Unlike `instanceof`, this holds for an array from another frame or from a test runner's sandbox.
  if (audio?.[Symbol.toStringTag] !== "Float32Array") throw new MusicalityError("audio must be a Float32Array or, in a browser, an AudioBuffer or a File");
  if (typeof sampleRate !== "number") throw new MusicalityError("an array of samples needs its sampleRate");
  return { channels: [audio], rate: sampleRate };
}

/** Two multiplicative hashes of every sample's bits. @param {ReturnType<typeof channelsOf>} audio */
export function fingerprint({ channels, rate }) {
  let [first, second] = [1, 1];
  for (const samples of channels) {
    const words = samples.BYTES_PER_ELEMENT === 4 ? new Int32Array(samples.buffer, samples.byteOffset, samples.length) : samples;
    for (let index = 0; index < words.length; index++) {
      first = Math.imul(first ^ words[index], 0x01000193);
      second = Math.imul(second ^ (second >>> 15) ^ words[index], 0x2c1b3c6d);
    }
  }
  return `${rate} ${channels.length} ${channels[0].length} ${first} ${second}`;
}
