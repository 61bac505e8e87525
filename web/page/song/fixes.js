// @ts-check
// The Fix panel: the usual corrections, and the other reading of each doubt.

import { lastHeard } from "#editor/beats/grid.js";
import { byId, clock, element, setText, toast } from "#editor/dom.js";
import { showProblem } from "../messages.js";
import { markOne, moveToOffBeats, scaleTempo, takeOtherReading } from "../music/corrections.js";
import { play, stepBeats } from "./stage.js";

/** @typedef {import("musicality").Hints} Hints @typedef {import("musicality").Doubt} Doubt */

const DOUBTS = {
  level: "The count may be at half or double speed.",
  phase: "The count may fall between the beats.",
  tempo: "The tempo is unsteady, or the beats are faint.",
  meter: "A bar has an unusual length.",
  bar: "Another beat sounds like the 1.",
};
/** A longer press was not a tap on a beat. */
const TAP_MILLISECONDS = 1000;

/** @param {import("./song.js").Song} song */
export function showFixes(song) {
  const panel = byId("fix-panel");
  let [isBusy, pressed] = [false, -Infinity];
  /** @type {unknown} */
  let listed;

  /** @param {(hints: Hints, score: import("../music/score.js").Score, time: number) => Hints} change @param {string} done */
  async function correct(change, done, moment = performance.now()) {
    if (isBusy) return;
    const [{ score, player }, before] = [song, song.score.rhythm];
    const { time } = player.place(moment);
    // In a pause, the person means the beat whose count they see, even if the next is nearer.
    const hints = change(song.entry.hints, score, player.playing ? time : score.beats[lastHeard(score.beats, time)]?.time ?? time);
    panel.ariaBusy = String(isBusy = true);
    // The first correction starts the tracker again, which takes some seconds.
    toast("Counting again…");
    try {
      await song.correct(hints);
      const { beats, counts } = song.score.rhythm;
      toast(`${beats} ${counts}` === `${before.beats} ${before.counts}` ? "That is how it was counted already." : done);
    } catch (error) {
      showProblem("The count was not changed.", error);
    }
    panel.ariaBusy = String(isBusy = false);
  }

  /** @param {Doubt} doubt */
  function doubtCard(doubt) {
    const listen = () => {
      song.goTo(doubt.start);
      if (!song.player.playing) play(song);
    };
    const take = async () => {
      await correct((hints, score) => takeOtherReading(hints, score, doubt), "Changed to the other reading.");
      byId("undo").focus();
    };
    return element("li", { className: "card doubt" },
      element("p", {}, DOUBTS[doubt.kind]),
      element("button", { onclick: listen }, `Listen at ${clock(doubt.start)}`),
      element("button", { onclick: take }, doubt.alternative.replace(/^or/, "Try")));
  }

  byId("half").onclick = () => correct((...now) => scaleTempo(...now, 1 / 2), "The count is half as fast.");
  byId("double").onclick = () => correct((...now) => scaleTempo(...now, 2), "The count is twice as fast.");
  byId("off-beat").onclick = () => correct(moveToOffBeats, "The count has moved by half a beat.");
  // The beat is where the finger lands, and a click comes only when it lifts.
  byId("one").onpointerdown = (/** @type {Event} */ event) => (pressed = event.timeStamp);
  byId("one").onclick = (/** @type {Event} */ { timeStamp }) => (
    correct(markOne, "That beat is now a 1.", timeStamp - pressed < TAP_MILLISECONDS ? pressed : timeStamp));
  byId("beat-back").onclick = () => stepBeats(song, -1);
  byId("beat-forward").onclick = () => stepBeats(song, 1);
  byId("reset").onclick = () => Object.keys(song.entry.hints).length && correct(() => ({}), "The count is as it was first found.");
  byId("undo").onclick = () => {
    if (isBusy || !song.history.length) return;
    song.undo();
    toast("Undone.");
  };

  return () => {
    const { rhythm } = song.score;
    if (listed !== rhythm) byId("doubts").replaceChildren(...rhythm.doubts.map(doubtCard));
    listed = rhythm;
    byId("doubts-heading").hidden = !rhythm.doubts.length;
    setText(byId("doubt-count"), rhythm.doubts.length || "");
    // These stay enabled, since disabling the button that has the focus would lose a keyboard's place.
    byId("undo").ariaDisabled = String(!song.history.length);
    byId("reset").ariaDisabled = String(!Object.keys(song.entry.hints).length);
  };
}
