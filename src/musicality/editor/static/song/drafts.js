// Edits that the server does not have yet, kept in the browser. Each visit to a song has a draft
// of its own, so that no tab replaces or deletes another's.

import { BROWSER, THIS_TAB, namesFrom, recall, remember } from "../storage.js";

export class Drafts {
  #song;
  #own;

  constructor(song, writer) {
    [this.#song, this.#own] = [song, `${song}#${writer}`];
  }

  /** Returns whether the browser took it. `lost` says that it lost a conflict. */
  keep(revision, content, lost) {
    remember(`last.${this.#song}`, this.#own, THIS_TAB);
    return remember(this.#own, { revision, content, lost, time: Date.now() });
  }

  drop() {
    remember(this.#own, null);
  }

  /** Other visits' drafts, the newest first, each with a `forget()`. */
  others() {
    // Older releases kept one draft a song, in either storage.
    return [BROWSER, THIS_TAB].flatMap((place) => namesFrom(this.#song, place)
      .filter((name) => name !== this.#own && name.split("#")[0] === this.#song)
      .map((name) => ({ time: 0, ...recall(name, place), name, forget: () => remember(name, null, place) })))
      .filter((draft) => draft.content)
      .sort((a, b) => b.time - a.time);
  }

  /** The draft to carry on from. One that lost a conflict is only taken up by its own tab. */
  toResume() {
    const [drafts, last] = [this.others(), recall(`last.${this.#song}`, THIS_TAB)];
    return drafts.find((draft) => draft.name === last) ?? drafts.find((draft) => !draft.lost);
  }
}
