// Mouse, pen and fingers on the timeline.

import { moveBeats } from "../beats/edits.js";
import { nearest, periodAt } from "../beats/grid.js";
import { attempt } from "../song/commands.js";
import { addBeat } from "../song/fixes.js";
import { LANES } from "./paint.js";

const DRAG_PIXELS = 4;
const BEATS_TOP = LANES.ruler + LANES.bars;

export function bindPointer(canvas, editor) {
  const { view } = editor;
  const pressed = new Map();
  let drag = null;

  canvas.onpointerdown = (event) => {
    if (event.button) return;
    document.activeElement?.blur();
    canvas.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, event.offsetX);
    const index = beatUnder(event, editor);
    const time = editor.beats[index]?.time ?? view.time(event.offsetX);
    drag = pressed.size > 1 ? null : { x: event.offsetX, time, move: dragging(event, index, editor) };
  };
  canvas.onpointermove = (event) => {
    if (!pressed.has(event.pointerId)) {
      canvas.style.cursor = isMovable(beatUnder(event, editor), editor) ? "ew-resize" : "text";
      return;
    }
    const before = [...pressed.values()];
    pressed.set(event.pointerId, event.offsetX);
    if (pressed.size === 2) pinch(view, before, [...pressed.values()]);
    else if (drag && (drag.moved ||= Math.abs(event.offsetX - drag.x) > DRAG_PIXELS)) drag.move(event.offsetX);
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    pressed.delete(event.pointerId);
    if (drag && !drag.moved && event.type === "pointerup") editor.goTo(drag.time);
    else if (editor.player.loop && editor.player.loop !== editor.passage) editor.select(editor.passage);
    drag = null;
  };
  canvas.ondblclick = (event) => {
    const time = view.time(event.offsetX);
    if (beatUnder(event, editor) < 0 && time >= 0 && time <= view.duration) attempt(() => addBeat(editor, time));
  };
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = (event.deltaX + event.deltaY) * (event.deltaMode ? 30 : 1);
    if (event.ctrlKey || event.metaKey) {
      view.zoom(Math.exp(-Math.max(-40, Math.min(40, pixels)) / 100), view.time(event.offsetX));
      return;
    }
    view.following = false;
    view.scrollTo(view.time(pixels));
  }, { passive: false });

  return { isDown: () => pressed.size > 0 };
}

function beatUnder({ offsetX, offsetY, pointerType, target }, { beats, view }) {
  if (offsetY < BEATS_TOP || offsetY > target.clientHeight - LANES.model) return -1;
  const reach = pointerType === "touch" ? 18 : offsetY < BEATS_TOP + LANES.beats ? 12 : 6;
  return nearest(beats, view.time(offsetX), reach / view.pixelsPerSecond);
}

/** Zoomed far out, every press is on some beat, and a drag means a selection. */
function isMovable(index, { beats, view }) {
  return index >= 0 && periodAt(beats, index) * view.pixelsPerSecond > 20;
}

/** What a drag from this press does, as a function of the pointer's x. */
function dragging(event, index, editor) {
  const { annotation, beats, player, view } = editor;
  const [startX, startView, startTime] = [event.offsetX, view.start, view.time(event.offsetX)];
  const byFinger = event.pointerType === "touch";
  // A finger mostly means to scroll, so it moves only a beat that it has tapped first.
  if (isMovable(index, editor) && (!byFinger || (!player.playing && player.time() === beats[index].time))) {
    const gesture = {};
    return (x) => {
      annotation.edit(moveBeats(beats, index, index + 1, view.time(x) - startTime, view.duration), { gesture });
      if (!player.playing) player.seek(editor.beats[index].time);
    };
  }
  if (byFinger && event.offsetY >= BEATS_TOP) {
    return (x) => {
      view.following = false;
      view.scrollTo(startView + (startX - x) / view.pixelsPerSecond);
    };
  }
  const edge = (time) => {
    const snapped = beats[nearest(beats, time, 10 / view.pixelsPerSecond)]?.time ?? time;
    return Math.max(0, Math.min(view.duration, snapped));
  };
  return (x) => {
    const [start, end] = [edge(startTime), edge(view.time(x))].sort((a, b) => a - b);
    editor.passage = end - start > 0.05 ? [start, end] : null;
    editor.changed();
  };
}

function pinch(view, [a, b], [c, d]) {
  const time = view.time((a + b) / 2);
  view.zoom(Math.max(20, Math.abs(c - d)) / Math.max(20, Math.abs(a - b)), time);
  view.scrollTo(time - (c + d) / 2 / view.pixelsPerSecond);
}
