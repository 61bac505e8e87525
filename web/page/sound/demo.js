// @ts-check
// A minute of music made from nothing, which spares every visitor a download.

import { RATE, interleave, wavFile } from "./pcm.js";

const BEAT_SECONDS = 60 / 116;
/** Each part has a chord for each bar, as MIDI notes, and a tune with a step of the chord for each half beat. */
const INTRO = { chords: [[57, 60, 64], [57, 60, 64], [53, 57, 60], [55, 59, 62]], bars: 4, level: 0.45, tune: [] };
const VERSE = { chords: [[57, 60, 64], [53, 57, 60], [55, 60, 64], [55, 59, 62]], bars: 8, level: 0.6, tune: [] };
const CHORUS = { chords: [[50, 57, 65], [58, 62, 65], [53, 60, 69], [52, 60, 67]], bars: 8, level: 1, tune: [2, 1, 2, 0, 1, 2, 1, 0] };
const FORM = [INTRO, VERSE, CHORUS, VERSE, CHORUS];

/** @param {number} seconds @param {(time: number) => number} wave */
const sound = (seconds, wave) => Float32Array.from({ length: seconds * RATE }, (_, index) => (
  wave(index / RATE) * Math.min(1, index / 40, (seconds * RATE - index) / 400)));
const sine = (/** @type {number} */ cycles) => Math.sin(2 * Math.PI * cycles);

export async function demoSong() {
  let seed = 1;
  const noise = () => (seed = (seed * 48271) % 2147483647) / 2 ** 30 - 1;
  const kick = sound(0.25, (time) => sine(50 * time + 2 * (1 - Math.exp(-35 * time))) * Math.exp(-18 * time));
  const snare = sound(0.2, (time) => (0.45 * noise() + 0.3 * sine(190 * time)) * Math.exp(-25 * time));
  const [hat, crash] = [70, 3].map((decay) => sound(4 / decay, (time) => 0.12 * noise() * Math.exp(-decay * time)));
  /** @type {Record<string, Float32Array>} */
  const notes = {};
  const note = (/** @type {number} */ pitch, /** @type {number} */ beats) => notes[`${pitch} ${beats}`] ??= sound(beats * BEAT_SECONDS, (time) => {
    const cycles = 440 * 2 ** ((pitch - 69) / 12) * time;
    return (sine(cycles) + sine(2 * cycles) / 3 + sine(3 * cycles) / 5) * Math.exp((-1.8 * time) / (beats * BEAT_SECONDS));
  });

  const blocks = [interleave([new Float32Array(RATE / 2)])];
  for (const part of FORM) {
    for (let bar = 0; bar < part.bars; bar++) {
      const [chord, mix] = [part.chords[bar % part.chords.length], new Float32Array(Math.round(4 * BEAT_SECONDS * RATE))];
      /** @param {Float32Array} samples @param {number} beat @param {number} gain */
      const play = (samples, beat, gain = 1) => {
        const room = mix.subarray(Math.round(beat * BEAT_SECONDS * RATE));
        for (let index = 0; index < Math.min(room.length, samples.length); index++) room[index] += 0.45 * part.level * gain * samples[index];
      };
      for (const beat of [0, 1, 2, 3]) play(beat % 2 ? snare : kick, beat);
      for (let step = 0; step < 8; step++) play(hat, step / 2);
      for (const pitch of chord) play(note(pitch, 4), 0, 0.13);
      if (part !== INTRO) for (const beat of [0, 1.5, 3]) play(note(chord[0] - 12, 1), beat, beat ? 0.25 : 0.4);
      part.tune.forEach((step, index) => play(note(chord[step] + 12, 0.5), index / 2, 0.16));
      if (bar === 0) play(crash, 0);
      blocks.push(interleave([mix]));
      await new Promise((resolve) => setTimeout(resolve));
    }
  }
  return new File([wavFile(blocks, 1)], "Demo song.wav");
}
