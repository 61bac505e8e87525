// The open song's annotation, with undo. It fires "change" whenever there is something to save.

import { fromColumns, marksOf, toColumns } from "../beats/grid.js";

const UNDO_STEPS = 500;

export class Annotation extends EventTarget {
  #past = [];
  #future = [];
  #gesture = null;

  constructor(content) {
    super();
    this.beats = fromColumns(content, content.marks);
    this.state = content.state;
    this.details = content.details;
  }

  get canUndo() { return this.#past.length > 0; }

  get canRedo() { return this.#future.length > 0; }

  /** The object given with the latest edit, until anything else happens. */
  get gesture() { return this.#gesture; }

  /** Edits in a row that share a `gesture`, such as the moves of one drag, are undone as one. */
  edit(beats, { state = "checked", gesture = null } = {}) {
    if (!gesture || gesture !== this.#gesture) this.#past = [...this.#past.slice(1 - UNDO_STEPS), this.#snapshot()];
    this.#future = [];
    this.#become({ beats, state }, gesture);
  }

  /** Start a new song from the model's beats. There is nothing before that to go back to. */
  suggest(beats) {
    this.#become({ beats, state: "suggested" });
  }

  describe(details) {
    this.details = { ...this.details, ...details };
    this.dispatchEvent(new Event("change"));
  }

  undo() { this.#travel(this.#past, this.#future); }

  redo() { this.#travel(this.#future, this.#past); }

  content() {
    const state = this.state === "new" ? "suggested" : this.state;
    return { ...toColumns(this.beats), state, details: this.details, marks: marksOf(this.beats) };
  }

  #snapshot() {
    return { beats: this.beats, state: this.state };
  }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.#snapshot());
    this.#become(from.pop());
  }

  #become(snapshot, gesture = null) {
    Object.assign(this, snapshot);
    this.#gesture = gesture;
    this.dispatchEvent(new Event("change"));
  }
}
