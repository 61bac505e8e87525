// Moving about the song, and choosing a passage.

import { Refusal } from "../beats/edits.js";
import { indexFrom } from "../beats/grid.js";
import { hideToast } from "../dom.js";
import { decline } from "./proposals.js";

const ON_THE_BEAT_SECONDS = 0.002;

/** The time of the next of `beats` in a direction; failing that, a second away. */
function neighbour(beats, time, direction) {
  const index = indexFrom(beats, time + direction * ON_THE_BEAT_SECONDS);
  return beats[direction > 0 ? index : index - 1]?.time ?? time + direction;
}

export function step(editor, direction, { byBar = false } = {}) {
  const { shown: beats, player } = editor;
  // While it plays, the beat just heard is "here", or going back would never get past it.
  const time = player.time() - (player.playing && direction < 0 ? 0.3 : 0);
  editor.goTo(neighbour(byBar ? beats.filter((beat) => beat.position === 1) : beats, time, direction));
}

export function extend(editor, direction) {
  editor.player.pause();
  const time = editor.player.time();
  const [start, end] = editor.passage ?? [time, time];
  const anchor = Math.abs(time - start) < Math.abs(time - end) ? end : start;
  step(editor, direction);
  const passage = [anchor, editor.player.time()].sort((a, b) => a - b);
  editor.select(passage[1] - passage[0] > 0.05 ? passage : null);
}

export function togglePlay({ player, view }) {
  view.following = true;
  if (player.playing) player.pause();
  else player.play();
}

/** With no passage chosen, loop the count at the playhead, or the bar, or four seconds. It selects nothing. */
export function toggleLoop(editor) {
  const { beats, player, sound } = editor;
  if (player.loop) {
    player.set({ loop: null });
    return;
  }
  const time = Math.min(player.time(), Math.max(0, sound.duration - 1));
  const label = beats.some((beat) => beat.count) ? "count" : "position";
  const ones = beats.filter((beat) => beat[label] === 1);
  const next = indexFrom(ones, time + ON_THE_BEAT_SECONDS);
  const wanted = editor.passage ?? [ones[next - 1]?.time ?? time, ones[next]?.time ?? time + 4];
  const loop = wanted.map((edge) => Math.max(0, Math.min(sound.duration, edge)));
  if (loop[1] - loop[0] < 0.05) throw new Refusal("That passage is too short to loop.");
  player.set({ loop });
  player.play();
}

/** Back out of one thing: a proposal, else the selection, else the loop. */
export function backOut(editor) {
  hideToast();
  if (editor.trial || editor.proposal) decline(editor, "dismiss");
  else if (editor.passage) editor.select(null);
  else if (editor.player.loop) editor.player.set({ loop: null });
}

export function nextDifference(editor) {
  const time = editor.player.time() + ON_THE_BEAT_SECONDS;
  const next = editor.differences.find((passage) => passage.time > time) ?? editor.differences[0];
  if (!next) throw new Refusal("These beats do not differ from the model’s.");
  editor.goTo(next.time);
}
