// What the parts of the song page share. It fires "change" when any of it should be shown again.

import { requestJson } from "../api.js";
import { differences } from "../beats/differences.js";
import { Refusal } from "../beats/edits.js";
import { fromColumns, indexFrom, nearest, periodAt } from "../beats/grid.js";
import { allHints } from "../beats/hints.js";
import { Player } from "../sound/player.js";
import { View } from "../timeline/view.js";

// A passage that starts on a beat holds that beat, and one that ends on a beat does not.
const EDGE_SECONDS = 0.001;
const ANSWERS_KEPT = 12;

export class Editor extends EventTarget {
  /** The selected [start, end] in seconds, or null. */
  passage = null;
  /** The model's own {beats, confidence, sections}, or its {failure}; null while it listens. */
  suggestion = null;
  /** The model's answer under the annotation's hints, with its `doubts`. */
  tracked = null;
  /** The doubts that the user has been taken to, the latest last. */
  doubtsSeen = [];
  /**
   * Other beats on trial, which change nothing until accepted: {beats, title, verb, accept()}, and
   * perhaps `dismiss()`, and `close()` for either outcome. `hidden` while the user compares.
   */
  proposal = null;
  /** What the button under the pointer would touch: a function that gives [start, end], or null. */
  aim = null;
  /** Silences the clicks, which would lead the hand that taps. */
  tapping = false;
  closed = false;
  #onScreen = remembered(differences);
  #fromModel = remembered(differences);
  #answers = new Map();

  constructor(key, annotation, sound) {
    super();
    Object.assign(this, { key, annotation, sound });
    this.player = new Player(sound, () => (this.tapping ? [] : this.shown));
    this.view = new View(sound.duration);
    for (const part of [annotation, this.player]) part.addEventListener("change", () => this.changed());
    annotation.addEventListener("change", () => this.track());
  }

  get beats() { return this.annotation.beats; }

  /** The beats that are drawn and heard. */
  get shown() { return this.proposal && !this.proposal.hidden ? this.proposal.beats : this.beats; }

  /** The beats in the lowest lane: the model's, or the side of a proposal that is not shown. */
  get rival() {
    if (!this.proposal) return this.suggestion?.beats;
    return this.proposal.hidden ? this.proposal.beats : this.beats;
  }

  /** The song's own sections. Until one is edited they are the model's, which are not saved. */
  get sections() {
    return this.annotation.sections.length ? this.annotation.sections : this.tracked?.sections ?? [];
  }

  get doubts() { return this.tracked?.doubts ?? []; }

  /** Between the beats that are shown and their rival. */
  get differences() { return this.rival ? this.#onScreen(this.shown, this.rival) : []; }

  get modelDifferences() { return this.suggestion?.beats ? this.#fromModel(this.beats, this.suggestion.beats) : []; }

  changed() {
    this.dispatchEvent(new Event("change"));
  }

  /** Refuses an edit while the beats on screen are not the ones that it would change. */
  mustBeFree() {
    if (this.proposal) throw new Refusal("Accept the proposed beats first, or dismiss them.");
    if (!this.suggestion && this.annotation.state === "new") throw new Refusal("The model is still listening. Wait for its beats.");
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
    this.passage = passage;
    if (this.player.loop && passage) this.player.set({ loop: passage });
    this.changed();
  }

  goTo(time) {
    this.view.following = true;
    this.player.seek(time);
    this.view.reveal(this.player.time());
  }

  /** Put a proposal on trial in place of any other; null ends the trial. */
  propose(proposal) {
    const ended = this.proposal;
    this.proposal = proposal;
    if (!(ended?.tapped && proposal?.tapped)) ended?.close?.();
    this.changed();
  }

  /** End the trial with the proposal's "accept" or "dismiss". */
  decide(outcome) {
    const { proposal } = this;
    this.propose(null);
    proposal[outcome]?.();
  }

  close() {
    this.closed = true;
    this.player.close();
  }

  /** The model's {beats, confidence, doubts, sections} under `hints`. */
  askModel(hints = {}) {
    const json = Object.fromEntries(Object.entries(hints).filter(([, value]) => value.length !== 0));
    const question = JSON.stringify(json);
    if (!this.#answers.has(question)) {
      const asking = requestJson(`/${this.key}/suggestion`, { method: "POST", json });
      asking.catch(() => this.#answers.delete(question));
      this.#answers.set(question, asking.then((answer) => ({ ...answer, beats: fromColumns(answer) })));
      if (this.#answers.size > ANSWERS_KEPT) this.#answers.delete(this.#answers.keys().next().value);
    }
    return this.#answers.get(question);
  }

  /** Bring `tracked` up to date with the annotation's hints. */
  async track() {
    if (!this.suggestion?.beats || this.annotation.gesture?.unfinished) return;
    const { beats, hints } = this.annotation;
    const answer = await this.askModel(allHints(beats, hints)).catch(() => null);
    if (!answer || beats !== this.beats || answer === this.tracked) return;
    this.tracked = answer;
    this.changed();
  }
}

/** A function of two lists that is only worked out again when either is another list. */
function remembered(compute) {
  let last = {};
  return (a, b) => {
    if (a !== last.a || b !== last.b) last = { a, b, result: compute(a, b) };
    return last.result;
  };
}
