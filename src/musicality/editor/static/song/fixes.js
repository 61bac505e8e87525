// The user's edits, applied to the beat at the playhead, the selected passage or the whole song.

import * as edits from "../beats/edits.js";
import { BAR, marksOf } from "../beats/grid.js";
import { changed, isModelsOwn, markOne } from "../beats/numbering.js";
import { clock, plural, toast } from "../dom.js";

const { Refusal } = edits;
const where = (editor) => (editor.passage ? "the passage" : "the whole song");
const sameBeats = (a, b) => JSON.stringify(a) === JSON.stringify(b);

function apply(editor, beats, done, unchanged = "That changes nothing.") {
  if (sameBeats(beats, editor.beats)) throw new Refusal(unchanged);
  // An emptied song waits to be tapped. Checked, it would teach the model that it has no beat.
  editor.annotation.edit(beats, { state: beats.length ? "checked" : "suggested" });
  toast(done);
}

function thisBeat(editor) {
  const index = editor.current();
  if (index < 0) throw new Refusal("There are no beats yet. Tap some, or add one.");
  return index;
}

export function markAsOne(editor, level) {
  const [before, index] = [editor.beats, thisBeat(editor)];
  const done = `${clock(before[index].time, 1)} is a 1 of the ${level === BAR ? "bar" : "count"}`;
  if (before[index].mark >= level) {
    const unmark = () => editor.annotation.edit(changed(editor.beats, index, index + 1, () => ({ mark: 0 })));
    const run = () => editor.beats === before && unmark();
    toast(`${done} already.`, { offer: { label: "Remove the mark", run } });
    return;
  }
  const gesture = {};
  const fromModel = [editor.decoded, editor.suggestion?.beats ?? []].some((model) => isModelsOwn(before, index, model));
  const mark = async (reach) => {
    const beats = markOne(before, index, level, reach);
    editor.annotation.edit(beats, { gesture });
    const wentBack = !sameBeats(beats.slice(0, index), markOne(before, index, level, "onward").slice(0, index));
    const other = wentBack ? "onward" : "back";
    const label = wentBack ? "Only from here on" : "Recount the earlier bars too";
    const run = () => editor.annotation.gesture === gesture && mark(other);
    const offer = sameBeats(beats, markOne(before, index, level, other)) ? null : { label, run };
    toast(wentBack ? `${done}, and the earlier bars count back from it.` : `${done}.`, { offer });
    // Plain counting is shown at once, and stands if the model cannot be asked.
    const answer = fromModel && await editor.askModel(marksOf(beats)).catch(() => null);
    if (!answer || editor.beats !== beats || editor.annotation.gesture !== gesture) return;
    const decoded = markOne(before, index, level, reach, answer.beats);
    editor.decoded = answer.beats;
    if (!sameBeats(decoded, beats)) editor.annotation.edit(decoded, { gesture });
  };
  mark("auto");
}

export function addBeat(editor, time = editor.player.time()) {
  apply(editor, edits.addBeat(editor.beats, time), `Added a beat at ${clock(time, 2)}.`);
}

export function deleteBeat(editor) {
  const index = thisBeat(editor);
  apply(editor, edits.deleteBeat(editor.beats, index), `Deleted the beat at ${clock(editor.beats[index].time, 2)}.`);
}

export function clear(editor) {
  const [from, to] = editor.range();
  apply(editor, edits.clearBeats(editor.beats, from, to), `Cleared ${plural(to - from, "beat")}.`);
}

export function double(editor) {
  apply(editor, edits.doubleTempo(editor.beats, ...editor.range()), `Doubled the tempo of ${where(editor)}.`);
}

export function halve(editor) {
  apply(editor, edits.halveTempo(editor.beats, ...editor.range()), `Halved the tempo of ${where(editor)}.`);
}

export function offBeat(editor, direction) {
  const beats = edits.shiftToOffBeat(editor.beats, ...editor.range(), direction, editor.sound.duration);
  const run = () => {
    if (editor.beats !== beats) return;
    editor.annotation.undo();
    offBeat(editor, -direction);
  };
  editor.annotation.edit(beats);
  const [went, other] = direction > 0 ? ["later", "Earlier"] : ["earlier", "Later"];
  toast(`Moved ${where(editor)} half a beat ${went}.`, { offer: { label: `${other} instead`, run } });
}

export function setMeter(editor, meter) {
  const beats = edits.setMeter(editor.beats, ...editor.range(), meter);
  apply(editor, beats, `Bars of ${meter} in ${where(editor)}.`, `The bars have ${meter} beats already.`);
}

export function nudge(editor, seconds) {
  const { beats: before, passage, player } = editor;
  const [from, to] = passage ? editor.range() : [thisBeat(editor), thisBeat(editor) + 1];
  const beats = edits.moveBeats(before, from, to, seconds, editor.sound.duration);
  const moved = beats[from].time - before[from].time;
  const done = `Moved ${plural(to - from, "beat")} ${Math.abs(1000 * moved).toFixed(0)} ms ${seconds < 0 ? "earlier" : "later"}.`;
  apply(editor, beats, done, "There is no room to move further.");
  // The selection goes along, so that the next nudge moves the same beats.
  if (passage) editor.passage = passage.map((time) => time + moved);
  else if (!player.playing) player.seek(beats[from].time);
}

export function useModel(editor) {
  const theirs = editor.suggestion?.beats;
  if (!theirs) throw new Refusal("The model has no suggestion yet.");
  if (editor.passage) {
    const beats = edits.replaceBeats(editor.beats, ...editor.passage, theirs.slice(...editor.range(theirs)), 0.1);
    apply(editor, beats, "The passage has the model’s beats.");
    return;
  }
  editor.annotation.edit(theirs, { state: "suggested" });
  toast("The whole song has the model’s beats.");
}

export function toggleChecked({ annotation }) {
  annotation.edit(annotation.beats, { state: annotation.state === "checked" ? "suggested" : "checked" });
  toast(annotation.state === "checked" ? "Checked: training will use this song." : "Not checked: training will skip this song.");
}
