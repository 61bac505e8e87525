// @ts-check

import createNode from "signalsmith-stretch";
import moduleUrl from "signalsmith-stretch?url";
import counting from "#playback/counting.json";
import { FULL_SCALE, RATE } from "./pcm.js";

// The library would otherwise make its worklet from its own source text, which minifying breaks.
createNode.moduleUrl = moduleUrl;

/** The gain that takes a stretcher's output, which is on the scale of its 16-bit input, to the level of the mix. */
export const MUSIC_GAIN = counting.song_gain / FULL_SCALE;

/**
 * A node that plays the song's seconds from `start` to `end` at any speed and pitch. Its own second 0 is `start`.
 * @param {BaseAudioContext} context @param {import("./pcm.js").Pcm} pcm
 */
export async function createStretcher(context, pcm, start = 0, end = Infinity) {
  const node = await createNode(context, { numberOfInputs: 1, numberOfOutputs: 1, outputChannelCount: [2] });
  const copies = pcm.map((channel) => channel.slice(Math.round(start * RATE), Math.round(end * RATE)));
  await node.addBuffers(copies, copies.map((copy) => copy.buffer));
  return node;
}
