// What the parts of the song page share. It fires "change" when any of it should be shown again.

import { requestJson } from "../api.js";
import { differences } from "../beats/differences.js";
import { fromColumns, indexFrom, nearest, periodAt } from "../beats/grid.js";
import { Player } from "../sound/player.js";
import { View } from "../timeline/view.js";

// A passage that starts on a beat holds that beat, and one that ends on a beat does not.
const EDGE_SECONDS = 0.001;

export class Editor extends EventTarget {
  /** The selected [start, end] in seconds, or null. */
  passage = null;
  /** The model's {beats, confidence}, or its {failure}; null while it listens. */
  suggestion = null;
  /** The model's beats under the latest marks. */
  decoded = [];
  /** Silences the clicks, which would lead the hand that taps. */
  tapping = false;
  #differences = {};

  constructor(key, annotation, sound) {
    super();
    Object.assign(this, { key, annotation, sound });
    this.player = new Player(sound, () => (this.tapping ? [] : annotation.beats));
    this.view = new View(sound.duration);
    for (const part of [annotation, this.player]) part.addEventListener("change", () => this.changed());
  }

  get beats() { return this.annotation.beats; }

  get differences() {
    const [ours, theirs] = [this.beats, this.suggestion?.beats];
    if (ours !== this.#differences.ours || theirs !== this.#differences.theirs) {
      this.#differences = { ours, theirs, found: theirs ? differences(ours, theirs) : [] };
    }
    return this.#differences.found;
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }

  /** The index of "this beat": the one nearest the playhead, or -1. */
  current() {
    const time = this.player.time();
    // Pressing along with the music, people are late by more than they are ever early.
    const lateness = this.player.playing ? 0.2 * periodAt(this.beats, indexFrom(this.beats, time)) : 0;
    return nearest(this.beats, time - lateness);
  }

  /** The indices [from, to) of the beats in the passage, or of all. */
  range(beats = this.beats) {
    return this.passage?.map((time) => indexFrom(beats, time - EDGE_SECONDS)) ?? [0, beats.length];
  }

  select(passage) {
    this.passage = passage;
    if (this.player.loop) this.player.set({ loop: passage });
    this.changed();
  }

  goTo(time) {
    this.view.following = true;
    this.player.seek(time);
    this.view.reveal(this.player.time());
  }

  async askModel(marks = {}) {
    const answer = await requestJson(`/${this.key}/suggestion`, { method: "POST", json: marks });
    return { beats: fromColumns(answer), confidence: answer.confidence };
  }
}
