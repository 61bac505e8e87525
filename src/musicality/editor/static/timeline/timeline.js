// Keeps the timeline and the overview drawn, whenever anything in them has changed.

import { byId } from "../dom.js";
import { Overview } from "./overview.js";
import { paint } from "./paint.js";
import { bindPointer } from "./pointer.js";
import { Surface } from "./surface.js";

/** `onFrame(time)` is called with each drawing. */
export function startTimeline(editor, onFrame, signal) {
  const { player, view } = editor;
  const surface = new Surface(byId("timeline"));
  const overview = new Overview(byId("overview"), editor);
  const pointer = bindPointer(surface.canvas, editor);
  let drawn = "";
  editor.addEventListener("change", () => { drawn = ""; }, { signal });

  const frame = () => {
    if (signal.aborted) return;
    requestAnimationFrame(frame);
    if (surface.fit()) {
      view.resize(surface.width);
      drawn = "";
    }
    const time = player.time();
    if (!pointer.frame() && player.playing) view.follow(time, player.loop);
    const showing = [time, view.start, view.pixelsPerSecond].join();
    if (showing === drawn) return;
    drawn = showing;
    paint(surface, editor, time);
    overview.paint(time);
    onFrame(time);
  };
  frame();
}
