// Saving as the user works. Until the server has an edit, the browser keeps it as a draft.
//
// The document is sent whole, and can conflict with another tab's. The details are sent one by one,
// each with the values that it is meant to replace, so only two edits of one detail conflict.

import { requestJson } from "../api.js";
import { Drafts } from "./drafts.js";

const DELAY_MS = 250;
const RETRY_MS = 1000;
const TIMEOUT_MS = 8000;
const KEEPALIVE_BYTES = 60_000; // Browsers let a closing tab send 64 KiB.
const UNANSWERED_VALUES = 4;

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** Fires "change" when `status`, `details` or the song's `id` do. */
export class Saver extends EventTarget {
  /** Why the last save failed, if it did. */
  failure = "";
  /** Why the document cannot be saved until the user has chosen a version, if that is so. */
  conflict = "";
  /** Whether the browser has stored the unsaved edits. */
  hasDraft = false;
  #writer = crypto.getRandomValues(new Uint32Array(3)).join("-");
  #serial = 0;
  #content = null;
  /** The unsaved details: {value, replaces} by name. */
  #typed = {};
  #stored;
  #timer = 0;
  #sending = false;
  #closed = false;
  #overrules = false;
  /** The names of the typed details that somebody else has changed too. */
  #disputed = [];

  constructor(path, draftName, song) {
    super();
    Object.assign(this, { path, id: song.id, revision: song.revision, drafts: new Drafts(draftName, this.#writer, song) });
    this.#stored = song.details;
  }

  /** What the user must choose between, if anything. */
  get dispute() {
    const details = this.#disputed.map((name) => `the ${name} became “${String(this.#stored[name]).slice(0, 60)}” in another tab or program`);
    return [this.conflict, ...details].filter(Boolean).join(", and ");
  }

  get status() {
    if (this.dispute) return "conflict";
    if (!this.#content && !Object.keys(this.#typed).length) return "saved";
    return this.failure ? "failed" : "saving";
  }

  get details() {
    return { ...this.#stored, ...Object.fromEntries(Object.entries(this.#typed).map(([name, { value }]) => [name, value])) };
  }

  /** Take up the edits that a closed tab could not save. Returns their document's content, if any. */
  resumeDraft() {
    const draft = this.drafts.toResume();
    if (!draft) return null;
    if (draft.content) [this.revision, this.#content] = [draft.revision, draft.content];
    this.adoptDetails(draft.details);
    this.#keepDraft();
    if (this.hasDraft) draft.forget();
    return draft.content;
  }

  adoptDetails(typed) {
    this.#typed = { ...typed, ...this.#typed };
    this.#changed();
  }

  save(content) {
    this.#content = content;
    this.#changed();
  }

  describe(name, value) {
    this.#typed = { ...this.#typed, [name]: { value, replaces: this.#typed[name]?.replaces ?? [this.#stored[name]] } };
    this.#changed();
  }

  /** Send what is unsaved now, without waiting for an earlier save: the page is going away. */
  flush() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    return this.#send();
  }

  close() {
    this.#closed = true;
    return this.flush();
  }

  /** Settle a conflict in favour of this tab. The other version goes into the earlier versions. */
  async overwrite() {
    const { revision, details } = await requestJson(this.path);
    if (this.conflict) [this.revision, this.#overrules] = [revision, true];
    for (const name of this.#disputed) this.#typed[name].replaces = [details[name]];
    [this.conflict, this.#disputed] = ["", []];
    this.#report();
    await this.flush();
  }

  /** Settle a conflict in favour of the other version. */
  giveWay() {
    if (this.conflict) this.#content = null;
    for (const name of this.#disputed) delete this.#typed[name];
    [this.conflict, this.#disputed] = ["", []];
    this.#keepDraft();
  }

  #changed() {
    this.#later(DELAY_MS);
    this.#report();
  }

  #later(milliseconds) {
    if (this.#closed) return;
    this.#timer ||= setTimeout(() => {
      this.#timer = 0;
      if (this.#sending) this.#later(DELAY_MS);
      else this.#send();
    }, milliseconds);
  }

  #keepDraft() {
    const draft = { revision: this.revision, content: this.#content, details: this.#typed, lost: Boolean(this.dispute) };
    if (this.status === "saved") this.drafts.drop();
    else this.hasDraft = this.drafts.keep(draft);
  }

  async #send() {
    const [content, details] = [this.conflict ? null : this.#content, this.#typed];
    // The server may take these values and its answer be lost, so the next save must replace them too.
    this.#typed = Object.fromEntries(Object.entries(details).map(([name, { value, replaces: [first, ...sent] }]) => (
      [name, { value, replaces: [first ?? value, ...sent.filter((each) => !same(each, value)).slice(-UNANSWERED_VALUES), value] }])));
    this.#keepDraft();
    if (!content && !Object.keys(details).length) return;
    const serial = ++this.#serial;
    const body = JSON.stringify({ content, details, revision: this.revision, writer: this.#writer, serial, overrules: this.#overrules });
    const keepalive = new Blob([body]).size < KEEPALIVE_BYTES;
    this.#sending = true;
    try {
      const answer = await requestJson(this.path, { method: "PUT", body, keepalive, signal: AbortSignal.timeout(TIMEOUT_MS) });
      if (serial !== this.#serial) return;
      [this.id, this.revision, this.#stored, this.failure] = [answer.id, answer.revision, answer.details, ""];
      if (content) this.#overrules = false;
      if (content === this.#content) this.#content = null;
      this.#disputed = answer.disputed;
      const isUnsaved = ([name, { value }]) => answer.disputed.includes(name) || !same(value, details[name]?.value);
      this.#typed = Object.fromEntries(Object.entries(this.#typed).filter(isUnsaved));
    } catch (error) {
      if (serial !== this.#serial) return;
      this[error.status === 409 ? "conflict" : "failure"] = error.message;
      this.#later(RETRY_MS);
    }
    this.#sending = false;
    // Once this visit is over, the next one may have taken its draft up already.
    if (!this.#closed || this.status !== "failed") this.#keepDraft();
    this.#report();
  }

  #report() {
    this.dispatchEvent(new Event("change"));
  }
}
