// What the parts of the song page share. It fires "change" when any of it should be shown again.

import { differences } from "../beats/differences.js";
import { Refusal } from "../beats/edits.js";
import { indexFrom, nearest, periodAt } from "../beats/grid.js";
import { followingBars } from "../beats/sections.js";
import { Player } from "../sound/player.js";
import { View } from "../timeline/view.js";
import { revised } from "./annotation.js";

// A passage that starts on a beat holds that beat, and one that ends on a beat does not.
const EDGE_SECONDS = 0.001;

export class Editor extends EventTarget {
  /** The selected [start, end] in seconds, or null. */
  passage = null;
  /**
   * Other beats that are heard in place of the document's: {changes, title, verb, accept()}. It may
   * have `refuse()` for when the user's own are right, `dismiss()` for when they do not say, and
   * `close()` for every outcome. It is `hidden` while the user compares.
   */
  trial = null;
  /** Whether the playhead was put on a beat of the passage after that was selected. */
  isBeatPicked = false;
  /** The doubt that the user was last taken to. */
  lastDoubt = null;
  /** What the button under the pointer would touch: a function that gives [start, end], or null. */
  aim = null;
  /** Silences the clicks, which would lead the hand that taps. */
  tapping = false;
  #onScreen = memoized(differences);
  #fromModel = memoized(differences);
  #modelSections = memoized(followingBars);
  #doubts = memoized((document) => this.tracking.openDoubts(document));

  constructor(annotation, tracking, sound) {
    super();
    Object.assign(this, { annotation, tracking, sound });
    this.player = new Player(sound, () => (this.tapping ? [] : this.shown));
    this.view = new View(sound.duration);
    // An annotation that came with the song is another's work, and the model adds nothing to it unasked.
    const isOurs = annotation.document.state !== "checked";
    annotation.withSections = (document) => (isOurs ? { ...document, sections: this.#sectionsOf(document) } : document);
    for (const part of [annotation, tracking, this.player]) part.addEventListener("change", () => this.changed());
  }

  get document() { return this.annotation.document; }

  get beats() { return this.document.beats; }

  /** The document that is drawn and heard. */
  get shownDocument() { return this.trial && !this.trial.hidden ? this.trial.document : this.document; }

  get shown() { return this.shownDocument.beats; }

  /** The beats that the tracker proposes, or null. */
  get proposal() { return this.tracking.proposed?.beats ?? null; }

  /** The beats in the lowest lane: the other side of a trial, else a proposal, else the model's. */
  get rival() {
    if (!this.trial) return this.proposal ?? this.tracking.model?.beats;
    return this.trial.hidden ? this.trial.document.beats : this.beats;
  }

  /** The song's own sections, or the model's while it has none. */
  get sections() { return this.#sectionsOf(this.shownDocument); }

  #sectionsOf({ beats, sections }, { model } = this.tracking) {
    return sections.length || !model ? sections : this.#modelSections(model.sections, model.beats, beats);
  }

  get doubts() { return this.#doubts(this.document, this.tracking.model); }

  /** Between the beats that are shown and their rival. */
  get differences() { return this.rival ? this.#onScreen(this.shown, this.rival) : []; }

  get modelDifferences() { return this.tracking.model ? this.#fromModel(this.beats, this.tracking.model.beats) : []; }

  changed() {
    this.dispatchEvent(new Event("change"));
  }

  /** Refuses an edit while the beats on screen are not the ones that it would change. */
  mustBeFree() {
    if (this.trial) throw new Refusal("Accept the proposed beats first, or dismiss them.");
    if (this.tracking.isListening && this.document.state === "new") throw new Refusal("The model is still listening. Wait for its beats.");
  }

  /** The index of "this beat": the one nearest the playhead, or -1. */
  current() {
    const [beats, time] = [this.shown, this.player.time()];
    // Pressing along with the music, people are late by more than they are ever early.
    const lateness = this.player.playing ? 0.2 * periodAt(beats, indexFrom(beats, time)) : 0;
    return nearest(beats, time - lateness);
  }

  /** The indices [from, to) of the beats in the passage, or of all. */
  range(beats = this.beats) {
    return this.passage?.map((time) => indexFrom(beats, time - EDGE_SECONDS)) ?? [0, beats.length];
  }

  select(passage) {
    Object.assign(this, { passage, isBeatPicked: false });
    if (this.player.loop && passage) this.player.set({ loop: passage });
    this.changed();
  }

  /** Move the playhead. A selection that it leaves is dropped, so that no edit lands out of sight. */
  goTo(time, { reveal = true } = {}) {
    if (this.passage && (time < this.passage[0] - EDGE_SECONDS || time > this.passage[1] + EDGE_SECONDS)) this.passage = null;
    this.isBeatPicked = this.view.following = true;
    this.player.seek(time);
    if (reveal) this.view.reveal(this.player.time());
  }

  /** Put beats on trial in place of any others; null ends the trial. */
  startTrial(trial) {
    const ended = this.trial;
    this.trial = trial && { ...trial, document: revised(this.document, trial.changes) };
    if (!(ended?.tapped && trial?.tapped)) ended?.close?.();
    this.changed();
  }

  /** End the trial with its "accept", "refuse" or "dismiss". */
  endTrial(outcome) {
    const { trial } = this;
    this.startTrial(null);
    (trial[outcome] ?? trial.dismiss)?.();
  }
}

/** A function that is only worked out again when an argument is another object. */
function memoized(compute) {
  let last = null;
  return (...given) => {
    if (!last?.given.every((each, index) => each === given[index])) last = { given, result: compute(...given) };
    return last.result;
  };
}
