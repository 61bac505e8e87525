// Beats that wait for the user's word, and the bar that asks for it.
//
// The tracker's proposal waits in the lowest lane while the user goes on editing. A trial is heard
// and shown in place of the document, so edits wait for it: a doubt, taps, or an earlier version.

import { tally } from "../beats/differences.js";
import { Refusal } from "../beats/edits.js";
import { tempoOf } from "../beats/rules.js";
import { byId, clock, hideToast, plural, setText, toast } from "../dom.js";

// One odd bar can only be judged among its neighbours, and a tempo needs no more than a few bars.
const [SHORTEST_LOOP_SECONDS, LONGEST_LOOP_SECONDS] = [8, 16];
const ABOUT_THE_PIECE = ["level", "tempo", "phase"];
const DOUBTS = {
  level: "the tempo may be half or double",
  phase: "the beats may be on the off-beat",
  tempo: "the tempo may be another",
  meter: "the bars may have another length",
  bar: "the bars may start on another beat",
};

/** What it takes to get from `before` to `after`, such as "move 24 beats and add 1, from 0:05 to 0:16". */
export function changesInWords(before, after) {
  const counts = tally(before, after);
  if (!counts) return "change no beat";
  const { start, end, ...verbs } = counts;
  const parts = Object.entries(verbs).filter(([, count]) => count).map(([verb, count], index) => `${verb} ${index ? count : plural(count, "beat")}`);
  const [was, bpm] = [tempoOf(before), tempoOf(after)];
  const place = clock(start) === clock(end) ? `at ${clock(start)}` : `from ${clock(start)} to ${clock(end)}`;
  const tempo = was && bpm && Math.abs(bpm / was - 1) > 0.01 && `for ${bpm.toFixed(1)} BPM in place of ${was.toFixed(1)}`;
  return `${new Intl.ListFormat("en-GB").format(parts)}, ${tempo || place}`;
}

/** Take the proposed beats. With `asHeard`, a trial ends with whichever beats are being heard. */
export function accept(editor, asHeard) {
  if (editor.trial) editor.endTrial(asHeard && editor.trial.hidden ? "refuse" : "accept");
  else proposalAsTrial(editor).accept();
}

/** Switch between the proposed beats and the user's own. */
export function compare(editor) {
  if (editor.trial) editor.trial.hidden = !editor.trial.hidden;
  else editor.startTrial(proposalAsTrial(editor));
  editor.changed();
}

/** End what is proposed with its "refuse" or its "dismiss". */
export function decline(editor, outcome) {
  if (editor.trial) editor.endTrial(outcome);
  else proposalAsTrial(editor).refuse();
}

function taking(editor, changes) {
  const words = changesInWords(editor.beats, changes.beats);
  return () => {
    editor.annotation.edit(changes);
    toast(`Took the proposal to ${words}.`);
  };
}

function proposalAsTrial(editor) {
  if (!editor.proposal) throw new Refusal(editor.tracking.busy ? "The tracker is still working on your last edit." : "Nothing is proposed. G goes to a doubt.");
  const { beats, lead: { time } } = editor.tracking.proposed;
  const { start, end } = tally(editor.beats, beats);
  const refuse = () => editor.annotation.edit({ ruling: { start: time, end: time + 0.001, kind: "beat" } });
  const accept = taking(editor, { beats, ruling: { start, end: end + 0.001, kind: "phase" } });
  return { changes: { beats }, title: "The tracker", verb: "Accept", accept, refuse, dismiss: refuse };
}

/** Ask the tracker to go over the song again, with all that the user has corrected. */
export function askTracker(editor) {
  editor.mustBeFree();
  if (!editor.tracking.model) return editor.tracking.start();
  const { document } = editor;
  return editor.tracking.reading(document).then((beats) => {
    if (editor.document !== document || editor.trial || editor.tracking.signal.aborted) return;
    if (!tally(document.beats, beats)) toast("The tracker has nothing to add to your corrections.");
    else editor.startTrial({ changes: { beats }, title: "The tracker", verb: "Accept", accept: taking(editor, { beats }) });
  }, (error) => toast(`No proposal: ${error.message}`, { bad: true }));
}

/** Loop the next open doubt, the worst first, and play its other reading. */
export function nextDoubt(editor) {
  const { doubts, lastDoubt, trial } = editor;
  if (!trial?.doubt) editor.mustBeFree();
  if (!doubts.length) throw new Refusal("There are no doubts left.");
  const index = (doubts.findIndex(({ kind, start }) => kind === lastDoubt?.kind && start === lastDoubt.start) + 1) % doubts.length;
  const doubt = editor.lastDoubt = { ...doubts[index] };
  editor.startTrial(null);
  hideToast();
  const title = `Doubt ${index + 1} of ${doubts.length}: ${DOUBTS[doubt.kind] ?? doubt.kind}. The other reading`;
  tryOtherReading(editor, doubt, title).catch((error) => toast(`No other reading: ${error.message}`, { bad: true }));
}

async function tryOtherReading(editor, doubt, title) {
  const { annotation, document, player, sound, tracking } = editor;
  const beats = await tracking.reading(document, doubt);
  if (editor.lastDoubt !== doubt || editor.document !== document || editor.trial || tracking.signal.aborted) return;
  const [middle, { kind }] = [(doubt.start + doubt.end) / 2, doubt];
  const piece = tracking.model.pieces.find(({ start, end }) => start <= middle && middle <= end) ?? { start: 0, end: sound.duration };
  const { start, end } = ABOUT_THE_PIECE.includes(kind) ? piece : doubt;
  const ruling = { start, end, kind };
  const answer = (changes, done) => () => {
    annotation.edit(changes);
    toast(done);
  };
  if (!tally(document.beats, beats)) {
    answer({ ruling }, "Your corrections have settled that doubt already.")();
    return;
  }
  const half = Math.min(LONGEST_LOOP_SECONDS, Math.max(SHORTEST_LOOP_SECONDS, doubt.end - doubt.start + 0.2)) / 2;
  const loop = [Math.max(0, middle - half), Math.min(sound.duration, middle + half)];
  const close = () => player.loop === loop && player.set({ loop: null });
  const [accept, refuse] = [answer({ beats, ruling }, "Took the other reading."), answer({ ruling }, "Kept your beats.")];
  editor.startTrial({ changes: { beats }, title, verb: "Accept", accept, refuse, close, doubt });
  player.set({ loop });
  editor.goTo(loop[0]);
  player.play();
}

export function showProposal({ beats, proposal, trial }) {
  byId("proposal").hidden = !trial && !proposal;
  setText(byId("rival"), trial && !trial.hidden ? "Yours" : trial || proposal ? "New" : "Model");
  if (!trial && !proposal) return;
  const hearing = !trial ? "" : trial.hidden ? " You are hearing yours." : " You are hearing that.";
  const effect = changesInWords(beats, trial?.document.beats ?? proposal);
  setText(byId("proposal").firstElementChild, `${trial?.title ?? "The tracker"} would ${effect}.${hearing}`);
  setText(byId("accept"), trial?.verb ?? "Accept");
  setText(byId("compare"), trial && !trial.hidden ? "Hear mine" : "Hear new");
  byId("mine").disabled = Boolean(trial && !trial.refuse);
}
