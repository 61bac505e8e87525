// The tracker's part in an edit: it decodes the song again with a correction as its hint, and
// offers the other reading of what it doubts.

import { differences } from "../beats/differences.js";
import { Refusal } from "../beats/edits.js";
import { SAME_BEAT_SECONDS, nearest } from "../beats/grid.js";
import { allHints, fixesIn, joinedHints, standingHints, withTracked } from "../beats/hints.js";
import { settled } from "../beats/mending.js";
import { clock, plural, toast } from "../dom.js";

const WHOLE_SONG = [{ start: -Infinity, end: Infinity }];
const SHORTEST_LOOP_SECONDS = 8; // One odd bar can only be judged among its neighbours.
const DOUBTS = {
  level: "the tempo may be half or double",
  phase: "the beats may be on the off-beat",
  tempo: "the tempo may be another",
  meter: "the bars may have another length",
  bar: "the bars may start on another beat",
};

/**
 * Let the tracker carry on from the edit just made, which has `hint` among its hints.
 *
 * `before` is the annotation's snapshot from before the edit. A tempo or a meter is carried through
 * the whole song, and a beat as far as the tracker changes its mind around it.
 */
export async function carryOn(editor, before, hint, done) {
  const { annotation } = editor;
  const { beats: edited, hints, gesture } = annotation;
  // The edit stands as it is if the tracker cannot be asked.
  const answers = await Promise.all([allHints(before.beats, before.hints), allHints(edited, hints)]
    .map((each) => editor.askModel(each))).catch(() => null);
  const isLatest = (beats) => annotation.beats === beats && annotation.gesture === gesture && !editor.proposal;
  if (!answers || !isLatest(edited)) return;
  const [old, tracked] = answers.map((answer) => answer.beats);
  if (!Object.keys(standingHints(tracked, hint)).length) return;

  const [time] = hint.beats ?? [];
  const passages = time === undefined ? WHOLE_SONG : differences(tracked, old).filter(({ start, end }) => start <= time && time <= end);
  const fixes = fixesIn(before.beats, old);
  if (!passages.length || fixes.some(({ start, end }) => start <= time && time <= end)) return;
  // Adding a beat counts on through the bars after it, which the tracker now does in its place.
  const start = time === undefined ? edited : edited.map((beat) => before.beats[nearest(before.beats, beat.time, 0)] ?? beat);
  const beats = settled(before.beats, withTracked(start, tracked, passages, fixes, hints.beats));
  const changes = differences(beats, edited);
  if (!changes.length) return;
  annotation.edit(beats, { gesture, hints });
  const run = () => isLatest(beats) && annotation.edit(edited, { gesture, hints: before.hints });
  toast(`${done} The tracker carried on from that, ${extentOf(changes)}.`, { offer: { label: "Keep only my edit", run } });
}

/** Loop the next doubt, the worst first, and play its other reading. */
export function nextDoubt(editor) {
  const { doubts, proposal } = editor;
  if (!proposal?.doubt) editor.mustBeFree();
  if (!doubts.length) throw new Refusal("The tracker has no doubts left.");
  // Each new hint brings a new list, in which the same doubts may have moved a little.
  const isSeen = ({ start, end, kind }) => editor.doubtsSeen.some((seen) => (
    seen.kind === kind && seen.start < (start + end) / 2 && (start + end) / 2 < seen.end));
  if (doubts.every(isSeen)) editor.doubtsSeen = [];
  const index = doubts.findIndex((each) => !isSeen(each));
  const doubt = doubts[index];
  editor.doubtsSeen.push(doubt);
  editor.propose(null);
  editor.goTo(doubt.start);
  const title = `Doubt ${index + 1} of ${doubts.length}: ${DOUBTS[doubt.kind] ?? doubt.kind}`;
  offerOtherReading(editor, doubt, title).catch((error) => toast(`No other reading: ${error.message}`, { bad: true }));
}

async function offerOtherReading(editor, doubt, title) {
  const { annotation, player, sound } = editor;
  const { beats: before, hints: given } = annotation;
  const hints = joinedHints(given, doubt.hints);
  const [old, other] = await Promise.all([given, hints].map((each) => editor.askModel(allHints(before, each))));
  if (editor.doubtsSeen.at(-1) !== doubt || annotation.beats !== before || editor.proposal || editor.closed) return;
  const passages = differences(other.beats, old.beats).filter(({ start, end }) => start < doubt.end && doubt.start < end);
  const beats = settled(before, withTracked(before, other.beats, passages, fixesIn(before, old.beats), given.beats));
  if (!differences(beats, before).length) {
    toast(`${title}. Its other reading would change none of these beats, or only ones that you fixed.`);
    return;
  }
  const accept = () => {
    annotation.edit(beats, { hints });
    toast("Took the other reading.");
  };
  const margin = Math.max(SAME_BEAT_SECONDS, (SHORTEST_LOOP_SECONDS - (doubt.end - doubt.start)) / 2);
  const loop = [Math.max(0, doubt.start - margin), Math.min(sound.duration, doubt.end + margin)];
  const close = () => player.loop === loop && player.set({ loop: null });
  editor.propose({ beats, title: `${title}. The other reading`, verb: "Accept", accept, close, doubt });
  player.set({ loop });
  editor.goTo(loop[0]);
  player.play();
}

/** Where some passages lie, in words. */
export function extentOf(passages) {
  const span = `from ${clock(passages[0].start)} to ${clock(passages.at(-1).end)}`;
  return passages.length > 1 ? `in ${plural(passages.length, "place")} ${span}` : span;
}
