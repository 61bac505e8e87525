// The open song's annotation, with undo. It fires "change" whenever there is something to save.

import { fromColumns, marksOf, toColumns } from "../beats/grid.js";
import { standingHints } from "../beats/hints.js";

const UNDO_STEPS = 500;

export class Annotation extends EventTarget {
  #past = [];
  #future = [];
  #gesture = null;

  constructor(content) {
    super();
    this.beats = fromColumns(content, content.marks);
    this.sections = content.sections ?? [];
    /** What the tracker is told, besides the marked 1s. */
    this.hints = content.marks.hints ?? {};
    this.state = content.state;
    this.details = content.details;
  }

  get canUndo() { return this.#past.length > 0; }

  get canRedo() { return this.#future.length > 0; }

  /** The object given with the latest edit, until anything else happens. */
  get gesture() { return this.#gesture; }

  /** Edits in a row that share a `gesture`, such as the moves of one drag, are undone as one. */
  edit(beats, { state = "checked", gesture = null, sections = this.sections, hints = this.hints } = {}) {
    if (!gesture || gesture !== this.#gesture) this.#past = [...this.#past.slice(1 - UNDO_STEPS), this.snapshot()];
    this.#future = [];
    this.#become({ beats, state, sections, hints: standingHints(beats, hints) }, gesture);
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
    const marks = { ...marksOf(this.beats), hints: this.hints };
    return { ...toColumns(this.beats), sections: this.sections, state, details: this.details, marks };
  }

  snapshot() {
    return { beats: this.beats, state: this.state, sections: this.sections, hints: this.hints };
  }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.snapshot());
    this.#become(from.pop());
  }

  #become(snapshot, gesture = null) {
    Object.assign(this, snapshot);
    this.#gesture = gesture;
    this.dispatchEvent(new Event("change"));
  }
}
