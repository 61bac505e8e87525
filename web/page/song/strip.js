// @ts-check
// The whole song as a waveform over its coloured parts. Pressing or dragging in it goes there.

import { Sound } from "#editor/sound/sound.js";
import { Surface, colours } from "#editor/timeline/surface.js";
import { spanAt } from "../music/score.js";
import { RATE } from "../sound/pcm.js";

/** An outline as wide as a phone needs only every few samples. */
const THINNING = 8;
const PART_COLOURS = [colours.accent, colours.bar, colours.good, colours.count, colours.bad, "#5fd4e0"];

/** Parts with the same music have one colour. @param {import("../music/score.js").Part} part */
export const colourOf = ({ letter }) => PART_COLOURS[(letter.charCodeAt(letter.length - 1) - 65) % PART_COLOURS.length] ?? colours.accent;

export class Strip {
  #waveform = new Surface(document.createElement("canvas"));
  #surface;
  #sound;
  #song;

  /** @param {HTMLCanvasElement} canvas @param {import("./song.js").Song} song */
  constructor(canvas, song) {
    const thinned = new Int16Array(song.pcm[0].length / THINNING);
    for (let index = 0; index < thinned.length; index++) thinned[index] = song.pcm[0][index * THINNING];
    this.#sound = new Sound(thinned, RATE / THINNING);
    this.#surface = new Surface(canvas);
    this.#song = song;
    // A finger cannot aim at a beat here, so it gets the start of an eight.
    const goTo = (/** @type {PointerEvent} */ { offsetX }) => {
      const time = (offsetX / canvas.clientWidth) * this.#sound.duration;
      song.goTo(time < song.score.beats[0].time ? 0 : spanAt(song.score.eights, time).start);
    };
    canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = (event) => canvas.hasPointerCapture(event.pointerId) && !song.player.playing && goTo(event);
    canvas.onpointerup = goTo;
  }

  /** @param {number} time */
  paint(time) {
    const [surface, { score, span }] = [this.#surface, this.#song];
    const { clientWidth: width, clientHeight: height } = surface.canvas;
    if (!width) return;
    const scale = width / this.#sound.duration;
    surface.fit();
    if (this.#waveform.fit(width, height)) this.#waveform.waveform(this.#sound, 0, scale, 3, height - 9);
    surface.clear();
    surface.context.drawImage(this.#waveform.canvas, 0, 0, width, height);
    for (const part of score.parts) surface.box(colourOf(part), part.start * scale, height - 5, (part.end - part.start) * scale - 2, 5, 2);
    surface.box(`${colours.card}c8`, 0, 0, span.start * scale, height);
    surface.box(`${colours.card}c8`, span.end * scale, 0, width, height);
    surface.line(colours.text, Math.max(1, time * scale), 0, height, 2);
  }
}
