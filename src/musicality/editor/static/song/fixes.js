// The user's edits, applied to the beat at the playhead, the selected passage or the whole song.

import { tally } from "../beats/differences.js";
import * as edits from "../beats/edits.js";
import { BAR, EIGHT, barAt, indexFrom, periodAt, placesOf } from "../beats/grid.js";
import { changed, countBreaks, markOne } from "../beats/numbering.js";
import { countLength } from "../beats/rules.js";
import { clock, plural, toast } from "../dom.js";

const { Refusal } = edits;
const where = (editor) => (editor.passage ? "the passage" : "the whole song");
const sameBeats = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** The tracker takes a placed beat as a hint, and never proposes to move it. */
const withPlaced = (beats, index) => changed(beats, index, index + 1, () => ({ placed: true }));

/**
 * Every edit of the beats ends here. It settles a `kind` of doubt wherever it changed them. `instead`
 * is another way to do it, {label, beats, done}, which the message offers if that comes out differently.
 */
function apply(editor, beats, done, { kind, unchanged = "That changes nothing.", instead, gesture = {}, before = editor.document, also = {} } = {}) {
  editor.mustBeFree();
  const { annotation } = editor;
  if (gesture !== annotation.gesture && sameBeats(beats, before.beats) && !also.state) throw new Refusal(unchanged);
  const effect = kind && tally(before.beats, beats);
  const margin = effect && periodAt(before.beats, indexFrom(before.beats, effect.start)) * 0.6;
  const ruling = effect && { start: Math.max(0, effect.start - margin), end: effect.end + margin, kind };
  annotation.edit({ beats, ruling, ...also }, gesture);
  const run = () => annotation.gesture === gesture && !editor.trial && apply(editor, instead.beats, instead.done, { kind, gesture, before });
  const offer = instead && !sameBeats(instead.beats, beats) ? { label: instead.label, run } : null;
  const unchecked = before.state === "checked" && editor.document.state !== "checked" ? " The song is no longer checked." : "";
  toast(done + newBreaks(before.beats, beats) + unchecked, { offer });
}

function newBreaks(before, beats) {
  const [old, now] = [countBreaks(before), countBreaks(beats)];
  const added = now.filter((time) => !old.includes(time));
  if (now.length <= old.length) return "";
  const more = added.length > 3 ? ` and in ${plural(added.length - 3, "more place")}` : "";
  return ` The count now breaks at ${added.slice(0, 3).map((time) => clock(time, 1)).join(", ")}${more}.`;
}

function thisBeat(editor) {
  editor.mustBeFree();
  const [from, to] = editor.range();
  if (from === to) throw new Refusal(`There are no beats ${editor.passage ? "in the passage" : "yet"}. Tap some, or add one.`);
  const index = editor.current() >= from && editor.current() < to ? editor.current() : from;
  if (!editor.player.playing) editor.view.reveal(editor.beats[index].time);
  return index;
}

export function markAsOne(editor, level) {
  const index = thisBeat(editor);
  const { beats } = editor;
  const isOne = `${clock(beats[index].time, 1)} is a 1 of the ${level === BAR ? "bar" : "count"}`;
  if (Number.isNaN(placesOf(beats)[index])) throw new Refusal("This beat is one too many for the tempo around it. Delete it or its neighbour first.");
  if (beats[index].mark >= level && !editor.passage) {
    const run = () => editor.beats === beats && !editor.trial && apply(editor, changed(beats, index, index + 1, () => ({ mark: 0 })), "Removed the mark.");
    toast(`${isOne} already.`, { offer: { label: "Remove the mark", run } });
    return;
  }
  const marking = (reach) => {
    const marked = markOne(beats, index, level, reach);
    const effect = tally(beats, marked);
    return { beats: marked, done: effect ? `${isOne}. That renumbers ${plural(effect.renumber, "beat")}, from ${clock(effect.start)} to ${clock(effect.end)}.` : `${isOne}.` };
  };
  // Counts restart with a new section, so one marked in mid-song says nothing of those before it.
  const isMidSong = level === EIGHT && index >= countLength(barAt(beats, index).meter);
  const [onward, chosen] = [marking("onward"), marking(editor.passage ? editor.range() : isMidSong ? "onward" : "auto")];
  const instead = sameBeats(chosen.beats, onward.beats)
    ? { ...marking("back"), label: "Recount the earlier bars too" }
    : { ...onward, label: editor.passage ? "From here on instead" : "Only from here on" };
  apply(editor, chosen.beats, chosen.done, { kind: "bar", instead });
}

const countingOn = (beats, index, done) => (
  { label: "Renumber the beats after it", beats: edits.countedOn(beats, index), done: `${done} The beats after it count on.` });

export function addBeat(editor, time = editor.player.time()) {
  const index = indexFrom(editor.beats, time);
  const [beats, done] = [withPlaced(edits.addBeat(editor.beats, time), index), `Added a beat at ${clock(time, 2)}.`];
  apply(editor, beats, done, { instead: !beats[index].position && countingOn(beats, index, done) });
}

/** Begin to drag a beat. Returns {move(seconds), end()}. */
export function dragBeat(editor, index) {
  editor.mustBeFree();
  const { annotation, document: before, player, sound } = editor;
  const gesture = { unfinished: true };
  return {
    move(seconds) {
      annotation.edit({ beats: edits.moveBeats(before.beats, index, index + 1, seconds, sound.duration) }, gesture);
      if (!player.playing) editor.goTo(editor.beats[index].time, { reveal: false });
    },
    end() {
      gesture.unfinished = false;
      if (annotation.gesture !== gesture) return;
      apply(editor, withPlaced(editor.beats, index), `Moved the beat to ${clock(editor.beats[index].time, 2)}.`, { gesture, before });
    },
  };
}

export function deleteBeat(editor) {
  const index = thisBeat(editor);
  const [beats, done] = [edits.deleteBeat(editor.beats, index), `Deleted the beat at ${clock(editor.beats[index].time, 2)}.`];
  // Only a beat too many had pushed the numbering on. Any other leaves a hole, to be filled.
  const wasExtra = editor.beats[index].position && placesOf(beats)[index] - placesOf(beats)[index - 1] === 1;
  const margin = 0.4 * periodAt(beats, index);
  const ruling = { start: Math.max(0, editor.beats[index].time - margin), end: editor.beats[index].time + margin, kind: "gap" };
  apply(editor, beats, done, { instead: wasExtra && countingOn(beats, index, done), also: { ruling } });
}

export function clear(editor) {
  const [from, to] = editor.range();
  // Whoever clears everything starts afresh, and may then ask the tracker to go on from a few taps.
  const options = to - from < editor.beats.length ? { kind: "gap" } : { also: { confirmed: [] } };
  apply(editor, edits.clearBeats(editor.beats, from, to), `Cleared ${plural(to - from, "beat")}.`, options);
  if (editor.passage?.[1] < editor.view.start || editor.passage?.[0] > editor.view.end) editor.view.reveal(editor.passage[0]);
}

export function fill(editor) {
  const beats = edits.fillGaps(editor.beats, ...editor.passage ?? [0, editor.sound.duration]);
  apply(editor, beats, `Added ${plural(beats.length - editor.beats.length, "beat")}.`, { unchanged: `No beats are missing in ${where(editor)}.` });
}

export function double(editor) {
  apply(editor, edits.doubleTempo(editor.beats, ...editor.range()), `Doubled the tempo of ${where(editor)}.`, { kind: "level" });
}

export function halve(editor) {
  apply(editor, edits.halveTempo(editor.beats, ...editor.range()), `Halved the tempo of ${where(editor)}.`, { kind: "level" });
}

export function offBeat(editor, direction) {
  const shifting = (way) => ({
    beats: edits.shiftToOffBeat(editor.beats, ...editor.range(), way, editor.sound.duration),
    done: `Moved ${where(editor)} half a beat ${way > 0 ? "later" : "earlier"}.`,
  });
  const { beats, done } = shifting(direction);
  apply(editor, beats, done, { kind: "phase", instead: { ...shifting(-direction), label: direction > 0 ? "Earlier instead" : "Later instead" } });
}

export function setMeter(editor, meter) {
  const [from, to] = editor.range();
  const [beats, done] = [edits.setMeter(editor.beats, from, to, meter), `Bars of ${meter} in ${where(editor)}.`];
  const last = barAt(beats, to - 1);
  const [next, old] = [beats[to - 1].position < meter ? last.start : to, barAt(editor.beats, to).meter];
  const instead = beats[to] && { label: `Go on in ${old} after its last whole bar`, beats: edits.countedOn(beats, next, old), done: `${done} The bars after it count on.` };
  apply(editor, beats, done, { kind: "meter", instead, unchanged: `The bars have ${meter} beats already.` });
}

export function nudge(editor, seconds) {
  const { beats: before, passage, player } = editor;
  const [from, to] = passage ? editor.range() : [thisBeat(editor), thisBeat(editor) + 1];
  let beats = edits.moveBeats(before, from, to, seconds, editor.sound.duration);
  if (to - from === 1 && !sameBeats(beats, before)) beats = withPlaced(beats, from);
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
  const theirs = editor.tracking.model?.beats;
  if (!theirs) throw new Refusal("The model has no suggestion yet.");
  const [start, end] = editor.passage ?? [0, Infinity];
  const confirmed = editor.document.confirmed.filter((ruling) => ruling.start < start || ruling.end > end);
  const beats = editor.passage ? edits.replaceBeats(editor.beats, start, end, theirs.slice(...editor.range(theirs)), 0.1) : theirs;
  apply(editor, beats, `The model’s beats are now in ${where(editor)}.`, { also: { confirmed, ...!editor.passage && { state: "suggested" } } });
}

export function toggleChecked(editor) {
  editor.mustBeFree();
  const { annotation, beats } = editor;
  const state = annotation.document.state === "checked" ? "edited" : "checked";
  const run = () => {
    if (editor.beats !== beats || editor.trial) return;
    annotation.edit({ state });
    toast(state === "checked" ? "Checked: training will use this song." : "Not checked: training will skip this song.");
  };
  if (beats.length || state !== "checked") run();
  else toast("There are no beats, so training would learn that this song has none.", { offer: { label: "It has no beat", run } });
}
