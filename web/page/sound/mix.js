// @ts-check
// What the player and the saved track have in common.

import counting from "#playback/counting.json";
import { FULL_SCALE } from "./pcm.js";

/** The stretcher's output is on the scale of its 16-bit input. */
export const MUSIC_GAIN = counting.song_gain / FULL_SCALE;
export const CUE_GAIN = counting.voice_gain;
/** The time constant of the gate that shuts the music out of a count-in. */
export const GATE_SECONDS = counting.fade_seconds / 4;

/**
 * The stretcher's setting for a pass. It runs on through the count-in, behind the gate.
 * @param {import("../music/drill.js").Pass & {at: number}} pass
 */
export const stretchOf = ({ at, start, lead, rate, semitones }) => ({ active: true, output: at, input: start - lead * rate, rate, semitones });
