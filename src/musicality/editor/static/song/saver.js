// Saving as the user works. Until the server has an edit, the browser keeps it as a draft.

import { requestJson } from "../api.js";
import { Drafts } from "./drafts.js";

const DELAY_MS = 250;
const RETRY_MS = 1000;
const TIMEOUT_MS = 8000;
const KEEPALIVE_BYTES = 60_000; // Browsers let a closing tab send 64 KiB.

/** Fires "change" when `status` does: "saved", "saving", "failed" (see `cause`) or "conflict". */
export class Saver extends EventTarget {
  status = "saved";
  cause = "";
  /** Whether the browser has stored the unsaved edits. */
  hasDraft = false;
  #writer = crypto.getRandomValues(new Uint32Array(3)).join("-");
  #serial = 0;
  #content = null;
  #timer = 0;
  #sending = false;
  #closed = false;
  #overrules = false;

  constructor(path, draftName, revision) {
    super();
    Object.assign(this, { path, revision, drafts: new Drafts(draftName, this.#writer) });
  }

  /** Take up the edits that a closed tab could not save, and return them; else null. */
  resumeDraft() {
    const draft = this.drafts.toResume();
    if (!draft) return null;
    this.revision = draft.revision;
    this.save(draft.content);
    this.#keepDraft();
    if (this.hasDraft) draft.forget();
    return draft.content;
  }

  save(content) {
    this.#content = content;
    if (this.status === "saved") this.#report("saving");
    this.#later(DELAY_MS);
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
    this.revision = (await requestJson(this.path)).revision;
    this.#overrules = true;
    this.#report("saving");
    await this.flush();
  }

  discard() {
    this.#content = null;
    this.drafts.drop();
    this.#report("saved");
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
    this.hasDraft = this.drafts.keep(this.revision, this.#content, this.status === "conflict");
  }

  async #send() {
    const content = this.#content;
    if (!content) return;
    this.#keepDraft();
    if (this.status === "conflict") return;
    const serial = ++this.#serial;
    const body = JSON.stringify({ content, revision: this.revision, writer: this.#writer, serial, overrules: this.#overrules });
    const keepalive = new Blob([body]).size < KEEPALIVE_BYTES;
    this.#sending = true;
    try {
      const answer = await requestJson(this.path, { method: "PUT", body, keepalive, signal: AbortSignal.timeout(TIMEOUT_MS) });
      if (serial !== this.#serial) return;
      this.revision = answer.revision;
      this.#overrules = false;
      if (content === this.#content) this.discard();
      else this.#report("saving");
    } catch (error) {
      if (serial !== this.#serial) return;
      this.#report(error.status === 409 ? "conflict" : "failed", error.message);
      if (this.status === "failed") this.#later(RETRY_MS);
      else this.#keepDraft();
    } finally {
      if (serial === this.#serial) this.#sending = false;
    }
  }

  #report(status, cause = "") {
    Object.assign(this, { status, cause });
    this.dispatchEvent(new Event("change"));
  }
}
