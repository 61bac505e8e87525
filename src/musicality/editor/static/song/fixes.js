// The user's edits, applied to the beat at the playhead, the selected passage or the whole song.

import * as edits from "../beats/edits.js";
import { BAR, EIGHT, barAt } from "../beats/grid.js";
import { allHints, joinedHints } from "../beats/hints.js";
import { countBreaks, settled } from "../beats/mending.js";
import { changed, isModelsOwn, markOne } from "../beats/numbering.js";
import { countLength, tempoOf } from "../beats/rules.js";
import { clock, plural, toast } from "../dom.js";
import { carryOn } from "./tracking.js";

const { Refusal } = edits;
const BPM_LIMITS = [20, 500];
const where = (editor) => (editor.passage ? "the passage" : "the whole song");
const sameBeats = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** Every edit of the beats ends here. With a `hint`, the tracker carries on from it. */
function apply(editor, edited, done, { unchanged = "That changes nothing.", hint, offer, gesture = {}, before } = {}) {
  editor.mustBeFree();
  const { annotation } = editor;
  before ??= annotation.snapshot();
  const beats = settled(before.beats, edited);
  if (gesture !== annotation.gesture && sameBeats(beats, before.beats)) throw new Refusal(unchanged);
  // An emptied song waits to be tapped. Checked, it would teach the model that it has no beat.
  annotation.edit(beats, { state: beats.length ? "checked" : "suggested", gesture, hints: joinedHints(before.hints, hint ?? {}) });
  toast(done + newBreaks(before.beats, beats), { offer });
  if (hint) carryOn(editor, before, hint, done);
}

function newBreaks(before, beats) {
  const [old, now] = [countBreaks(before), countBreaks(beats)];
  const added = now.filter((time) => !old.includes(time));
  if (now.length <= old.length) return "";
  const more = added.length > 3 ? ` and in ${plural(added.length - 3, "more place")}` : "";
  return ` The count now restarts early at ${added.slice(0, 3).map((time) => clock(time, 1)).join(", ")}${more}.`;
}

function thisBeat(editor) {
  editor.mustBeFree();
  const index = editor.current();
  if (index < 0) throw new Refusal("There are no beats yet. Tap some, or add one.");
  if (!editor.player.playing) editor.view.reveal(editor.beats[index].time);
  return index;
}

export function markAsOne(editor, level) {
  const { annotation } = editor;
  const [before, index] = [annotation.snapshot(), thisBeat(editor)];
  const { beats } = before;
  const done = `${clock(beats[index].time, 1)} is a 1 of the ${level === BAR ? "bar" : "count"}`;
  if (beats[index].mark >= level) {
    const unmark = () => annotation.edit(changed(beats, index, index + 1, () => ({ mark: 0 })));
    toast(`${done} already.`, { offer: { label: "Remove the mark", run: () => editor.beats === beats && unmark() } });
    return;
  }
  const gesture = {};
  const fromModel = [editor.tracked, editor.suggestion].some((answer) => isModelsOwn(beats, index, answer?.beats ?? []));
  const mark = async (reach) => {
    const counted = markOne(beats, index, level, reach);
    const wentBack = !sameBeats(counted.slice(0, index), markOne(beats, index, level, "onward").slice(0, index));
    const other = wentBack ? "onward" : "back";
    const label = wentBack ? "Only from here on" : "Recount the earlier bars too";
    const run = () => annotation.gesture === gesture && !editor.proposal && mark(other);
    const offer = sameBeats(counted, markOne(beats, index, level, other)) ? null : { label, run };
    const message = wentBack ? `${done}, and the earlier bars count back from it.` : `${done}.`;
    apply(editor, counted, message, { offer, gesture, before });
    // Plain counting is shown at once, and stands if the model cannot be asked.
    const shown = editor.beats;
    const answer = fromModel && await editor.askModel(allHints(shown, annotation.hints)).catch(() => null);
    if (!answer || editor.beats !== shown || annotation.gesture !== gesture || editor.proposal || editor.closed) return;
    const decoded = markOne(beats, index, level, reach, answer.beats);
    if (!sameBeats(decoded, counted)) apply(editor, decoded, message, { offer, gesture, before });
  };
  editor.mustBeFree();
  // Counts restart with a new section, so one marked in mid-song says nothing of those before it.
  mark(level === EIGHT && index >= countLength(barAt(beats, index).meter) ? "onward" : "auto");
}

export function addBeat(editor, time = editor.player.time()) {
  apply(editor, edits.addBeat(editor.beats, time), `Added a beat at ${clock(time, 2)}.`, { hint: { beats: [time] } });
}

/** Begin to drag a beat. Returns {move(seconds), end()}. */
export function dragBeat(editor, index) {
  editor.mustBeFree();
  const { annotation, player, sound } = editor;
  const [before, gesture] = [annotation.snapshot(), { unfinished: true }];
  return {
    move(seconds) {
      annotation.edit(edits.moveBeats(before.beats, index, index + 1, seconds, sound.duration), { gesture });
      if (!player.playing) player.seek(editor.beats[index].time);
    },
    end() {
      gesture.unfinished = false;
      if (annotation.gesture !== gesture) return;
      const { time } = editor.beats[index];
      apply(editor, editor.beats, `Moved the beat to ${clock(time, 2)}.`, { hint: { beats: [time] }, gesture, before });
    },
  };
}

export function deleteBeat(editor) {
  const index = thisBeat(editor);
  apply(editor, edits.deleteBeat(editor.beats, index), `Deleted the beat at ${clock(editor.beats[index].time, 2)}.`);
}

export function clear(editor) {
  const [from, to] = editor.range();
  apply(editor, edits.clearBeats(editor.beats, from, to), `Cleared ${plural(to - from, "beat")}.`);
}

export function fill(editor) {
  const beats = edits.fillGaps(editor.beats, ...editor.passage ?? [0, editor.sound.duration]);
  apply(editor, beats, `Added ${plural(beats.length - editor.beats.length, "beat")}.`, { unchanged: `No beats are missing in ${where(editor)}.` });
}

function changeTempo(editor, edit, verb) {
  const beats = edit(editor.beats, ...editor.range());
  const bpm = tempoOf(beats);
  const hint = !editor.passage && bpm >= BPM_LIMITS[0] && bpm <= BPM_LIMITS[1] ? { bpm } : null;
  apply(editor, beats, `${verb} the tempo of ${where(editor)}.`, { hint });
}

export const double = (editor) => changeTempo(editor, edits.doubleTempo, "Doubled");

export const halve = (editor) => changeTempo(editor, edits.halveTempo, "Halved");

export function offBeat(editor, direction) {
  const beats = edits.shiftToOffBeat(editor.beats, ...editor.range(), direction, editor.sound.duration);
  const gesture = {};
  const run = () => {
    if (editor.annotation.gesture !== gesture || editor.proposal) return;
    editor.annotation.undo();
    offBeat(editor, -direction);
  };
  const [went, other] = direction > 0 ? ["later", "Earlier"] : ["earlier", "Later"];
  apply(editor, beats, `Moved ${where(editor)} half a beat ${went}.`, { offer: { label: `${other} instead`, run }, gesture });
}

export function setMeter(editor, meter) {
  const beats = edits.setMeter(editor.beats, ...editor.range(), meter);
  const hint = editor.passage ? null : { meter };
  apply(editor, beats, `Bars of ${meter} in ${where(editor)}.`, { unchanged: `The bars have ${meter} beats already.`, hint });
}

export function nudge(editor, seconds) {
  const { beats: before, passage, player } = editor;
  const [from, to] = passage ? editor.range() : [thisBeat(editor), thisBeat(editor) + 1];
  const beats = edits.moveBeats(before, from, to, seconds, editor.sound.duration);
  const leader = seconds < 0 ? to - 1 : from;
  const moved = beats[leader].time - before[leader].time;
  const done = `Moved ${plural(to - from, "beat")} ${Math.abs(1000 * moved).toFixed(0)} ms ${seconds < 0 ? "earlier" : "later"}.`;
  apply(editor, beats, done, { unchanged: "There is no room to move further." });
  // The selection goes along, so that the next nudge moves the same beats.
  if (passage) editor.passage = passage.map((time) => Math.max(0, time + moved));
  else if (!player.playing) player.seek(beats[from].time);
}

export function useModel(editor) {
  editor.mustBeFree();
  const theirs = editor.suggestion?.beats;
  if (!theirs) throw new Refusal("The model has no suggestion yet.");
  if (editor.passage) {
    const beats = edits.replaceBeats(editor.beats, ...editor.passage, theirs.slice(...editor.range(theirs)), 0.1);
    apply(editor, beats, "The passage has the model’s beats.");
    return;
  }
  editor.annotation.edit(theirs, { state: "suggested", hints: {} });
  toast("The whole song has the model’s beats.");
}

export function toggleChecked(editor) {
  editor.mustBeFree();
  const { annotation, beats } = editor;
  const state = annotation.state === "checked" ? "suggested" : "checked";
  const run = () => {
    if (editor.beats !== beats) return;
    annotation.edit(beats, { state });
    toast(state === "checked" ? "Checked: training will use this song." : "Not checked: training will skip this song.");
  };
  if (beats.length || state !== "checked") run();
  else toast("There are no beats, so training would learn that this song has none.", { offer: { label: "It has no beat", run } });
}
