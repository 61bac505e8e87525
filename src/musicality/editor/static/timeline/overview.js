// The strip that shows the whole song. Pressing or dragging in it goes there.

import { DIFFERENCE_COLOURS, Surface, colours } from "./surface.js";

export class Overview {
  #waveform = new Surface(document.createElement("canvas"));

  constructor(canvas, editor) {
    this.surface = new Surface(canvas);
    this.editor = editor;
    const timeAt = ({ offsetX }) => (offsetX / this.surface.width) * editor.sound.duration;
    canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
    canvas.onpointermove = (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return;
      editor.view.following = false;
      editor.view.scrollTo(timeAt(event) - editor.view.span / 2);
    };
    canvas.onpointerup = (event) => {
      editor.view.scrollTo(timeAt(event) - editor.view.span / 2);
      editor.goTo(timeAt(event));
    };
  }

  paint(time) {
    const { surface, editor: { aim, differences, doubts, passage, sections, sound, view } } = this;
    surface.fit();
    const { width, height } = surface;
    if (!width) return;
    const scale = width / sound.duration;
    const band = (colour, start, end, top, size) => surface.box(colour, start * scale, top, Math.max(2, (end - start) * scale), size);
    if (this.#waveform.fit(width, height)) this.#waveform.waveform(sound, 0, scale, 5, height - 5);
    surface.clear();
    surface.context.drawImage(this.#waveform.canvas, 0, 0, width, height);
    surface.box(`${colours.card}b0`, 0, 0, Math.max(0, view.start * scale), height);
    surface.box(`${colours.card}b0`, view.end * scale, 0, width, height);
    band(`${colours.text}14`, view.start, view.end, 0, height);
    for (const { start } of sections) surface.line(colours.good, start * scale, 0, height);
    for (const { start, end } of doubts) band(colours.bar, start, end, 0, 3);
    if (aim?.()) band(`${colours.text}26`, ...aim(), 0, height);
    if (passage) band(colours.accent, ...passage, 0, 3);
    for (const { start, end, kind } of differences) band(DIFFERENCE_COLOURS[kind], start, end, height - 3, 3);
    surface.line(colours.text, time * scale, 0, height, 1.5);
  }
}
