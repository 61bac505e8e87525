// The open song's document, with undo. Everything else on the page is derived from it.
//
// A document is {beats, sections, confirmed, hints, state}, and is never changed in place. `confirmed`
// holds the rulings of beats/readings.js. `hints` are only carried along, for those who read the dataset.

import { fromColumns, marksOf, toColumns, withMarks } from "../beats/grid.js";
import { withRuling } from "../beats/readings.js";
import { followingBars } from "../beats/sections.js";

const UNDO_STEPS = 500;

export function documentOf({ marks, sections = [], state, ...columns }) {
  const beats = withMarks(withMarks(fromColumns(columns), marks), marks.hints ?? {});
  return { beats, sections, hints: marks.hints ?? {}, confirmed: marks.confirmed ?? [], state };
}

/** A document as the server takes it. */
export function contentOf({ beats, sections, hints, confirmed, state }) {
  const { beats: placed, ...ones } = marksOf(beats);
  const marks = { ...ones, hints: { ...hints, beats: placed }, confirmed };
  return { ...toColumns(beats), sections, marks, state: state === "new" ? "suggested" : state };
}

/** `document` with `changes`, and with what follows from those. A `ruling` joins the others. */
export function revised(document, { ruling, ...changes }) {
  const { beats = document.beats } = changes;
  // Whoever checked the song heard its old beats, so it takes a new check to vouch for others.
  const staysChecked = !["new", "suggested"].includes(document.state) && JSON.stringify(toColumns(beats)) === JSON.stringify(toColumns(document.beats));
  return {
    ...document,
    sections: followingBars(document.sections, document.beats, beats),
    confirmed: ruling ? withRuling(document.confirmed, ruling) : document.confirmed,
    state: staysChecked ? document.state : "edited",
    ...changes,
  };
}

/** Fires "change" whenever there is something to save. */
export class Annotation extends EventTarget {
  /** The object given with the latest edit, until anything else happens. */
  gesture = null;
  /** Gives a document that has no sections those that are shown with it, so that an edit saves them too. */
  withSections = (document) => document;
  #past = [];
  #future = [];

  constructor(content) {
    super();
    this.document = documentOf(content);
  }

  get canUndo() { return this.#past.length > 0; }

  get canRedo() { return this.#future.length > 0; }

  /** Edits in a row that share a `gesture`, such as the moves of one drag, replace each other. */
  edit(changes, gesture = null) {
    if (!gesture || gesture !== this.gesture) this.#past = [...this.#past.slice(1 - UNDO_STEPS), this.document];
    this.#future = [];
    this.#become(revised(this.withSections(this.#past.at(-1)), changes), gesture);
  }

  /** Start a new song from the model's beats. There is nothing before that to go back to. */
  suggest({ beats, sections }) {
    this.#become({ ...this.document, beats, sections, state: "suggested" });
  }

  undo() { this.#travel(this.#past, this.#future); }

  redo() { this.#travel(this.#future, this.#past); }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.document);
    this.#become(from.pop());
  }

  #become(document, gesture = null) {
    Object.assign(this, { document, gesture });
    this.dispatchEvent(new Event("change"));
  }
}
