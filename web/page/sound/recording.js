// @ts-check
// A drill as a WAV file. It is made a minute at a time, so a long one takes no more memory than a short one.

import counting from "#playback/counting.json";
import { planPass } from "../music/drill.js";
import { CUE_GAIN, loadCueSounds } from "./cues.js";
import { RATE, interleave, wavFile } from "./pcm.js";
import { MUSIC_GAIN, createStretcher } from "./stretcher.js";

const PIECE_SECONDS = 60;
/** The stretcher is given this much music on either side of a piece, to settle on. */
const MARGIN_SECONDS = 0.5;
const FADE = Math.round(counting.fade_seconds * RATE);

/**
 * The song's seconds from `start` to `end`, which sound from the track's second `at`.
 * @typedef {{start: number, end: number, rate: number, at: number}} Piece
 * @typedef {import("../song/song.js").Song} Song
 */

/** Lay the repeats end to end. @param {Song} song @param {number} repeats */
export function planTrack({ score, drill, span }, repeats) {
  /** @type {Piece[]} */
  const pieces = [];
  const cues = [];
  // A word starts before its beat.
  let seconds = drill.cue === "voice" && drill.countIn === "off" ? counting.stress_seconds : FADE / RATE;
  for (let repeat = 0; repeat < (drill.loop ? repeats : 1); repeat++) {
    const countIn = drill.countIn === "always" || (drill.countIn === "once" && repeat === 0);
    const { rate, lead, length, cues: own } = planPass(score, drill, { ...span, repeat, countIn });
    cues.push(...own.map((cue) => ({ ...cue, at: seconds + cue.at })));
    for (let start = span.start, end; start < span.end; start = end) {
      // A join is hardest to hear just before a downbeat.
      const due = start + PIECE_SECONDS * rate;
      end = Math.min(span.end, due + PIECE_SECONDS * rate, score.bars.find((bar) => bar.start > due)?.start ?? Infinity);
      pieces.push({ start, end, rate, at: seconds + lead + (start - span.start) / rate });
    }
    seconds += length;
  }
  return { pieces, cues, seconds };
}

/** @param {Song} song @param {number} repeats @param {Required<import("musicality").Watch>} watch */
export async function recordTrack(song, repeats, { onProgress, signal }) {
  const [{ pieces, cues, seconds }, cueSounds] = [planTrack(song, repeats), await loadCueSounds()];
  const blocks = [];
  const sounds = cues.map((cue) => ({ ...cueSounds(cue, song.drill.cue), at: cue.at }));
  let [position, fading] = [0, [new Float32Array(), new Float32Array()]];
  for (const piece of pieces) {
    signal.throwIfAborted();
    onProgress(piece.at / seconds);
    const [first, stop] = [piece.at, piece.at + (piece.end - piece.start) / piece.rate].map((time) => Math.round(time * RATE));
    const music = await stretchPiece(song, piece, stop - first);
    const block = music.map((samples, side) => {
      const mix = new Float32Array(stop - position);
      mix.set(fading[side]);
      addTo(mix, samples, first - FADE - position, MUSIC_GAIN);
      return mix;
    });
    // The last samples fade out, and the next piece fades in over them.
    const kept = piece === pieces.at(-1) ? stop - position : stop - position - FADE;
    const done = block.map((mix) => mix.subarray(0, kept));
    for (const { buffer, early, at } of sounds) {
      for (const mix of done) addTo(mix, buffer.getChannelData(0), Math.round((at - early) * RATE) - position, CUE_GAIN);
    }
    blocks.push(interleave(done));
    [position, fading] = [position + kept, block.map((mix) => mix.slice(kept))];
  }
  return wavFile(blocks, 2);
}

/** A piece's `length` samples and the `FADE` before them, faded at both ends. @param {Song} song @param {Piece} piece @param {number} length */
async function stretchPiece({ pcm, drill: { semitones } }, { start, end, rate }, length) {
  const [margin, from] = [MARGIN_SECONDS * RATE, Math.max(0, start - 2 * MARGIN_SECONDS * rate)];
  const context = new OfflineAudioContext(2, margin + length, RATE);
  const stretcher = await createStretcher(context, pcm, from, end + MARGIN_SECONDS);
  stretcher.connect(context.destination);
  await stretcher.schedule({ active: true, output: 0, input: start - from - MARGIN_SECONDS * rate, rate, semitones });
  const rendered = await context.startRendering();
  return [0, 1].map((side) => {
    const samples = rendered.getChannelData(side).subarray(margin - FADE);
    for (let index = 0; index < FADE; index++) {
      samples[index] *= index / FADE;
      samples[samples.length - 1 - index] *= index / FADE;
    }
    return samples;
  });
}

/** @param {Float32Array} mix @param {Float32Array} samples @param {number} offset @param {number} gain */
function addTo(mix, samples, offset, gain) {
  const stop = Math.min(samples.length, mix.length - offset);
  for (let index = Math.max(0, -offset); index < stop; index++) mix[offset + index] += gain * samples[index];
}
