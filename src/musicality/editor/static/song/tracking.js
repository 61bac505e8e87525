// The tracker's part. It changes nothing itself, and says nothing unasked unless one beat has been
// moved to the other phase.

import { requestJson } from "../api.js";
import { differingBeats, tally } from "../beats/differences.js";
import { fromColumns, indexFrom } from "../beats/grid.js";
import { atOtherPhase, hintsOf, isSettled, otherReading, strayBeat } from "../beats/readings.js";

const RETRY_MS = 2000;
// A doubt is about the tracker's beats. Once this share of them has been changed, it is out of date.
const CHANGED_SHARE = 0.25;

/** An answer of the tracker is {beats, sections, pieces, doubts, confidence}. Fires "change". */
export class Tracking extends EventTarget {
  /** Its answer without hints; null while it listens, or if it failed. */
  model = null;
  /** {beats, lead}: the song with a passage moved as its `lead` beat was; or null. */
  proposed = null;
  /** Why the last question got no answer. */
  failure = null;
  /** Whether `proposed` is yet to catch up with the document. */
  busy = false;
  #retry = 0;

  constructor(key, annotation, signal) {
    super();
    Object.assign(this, { key, annotation, signal });
    annotation.addEventListener("change", () => {
      this.proposed = null;
      this.#update();
    });
  }

  get isListening() { return !this.model && !this.failure; }

  async start() {
    this.#become({ failure: null });
    try {
      this.#become({ model: await this.#ask({}) });
    } catch (error) {
      this.#become({ failure: error.message });
      return;
    }
    if (this.signal.aborted) return;
    if (this.annotation.document.state === "new" && this.model.beats.length) this.annotation.suggest(this.model);
    else this.#update();
  }

  /** The doubts that are still open, the worst first. */
  openDoubts({ beats, confirmed, state }) {
    if (state === "checked" || !this.model) return [];
    const spots = differingBeats(beats, this.model.beats);
    return this.model.doubts.filter((doubt) => {
      const within = (list) => list.slice(indexFrom(list, doubt.start - 0.001), indexFrom(list, doubt.end + 0.001));
      const changed = within(spots).filter(({ kind }) => kind === "time" || (kind === "bar" && ["bar", "meter"].includes(doubt.kind)));
      return !isSettled(doubt, confirmed) && changed.length < CHANGED_SHARE * (within(beats).length + within(this.model.beats).length);
    });
  }

  /** The document's beats as the tracker would have them: under a doubt's other reading, or else with the person's corrections. */
  async reading({ beats, confirmed }, doubt) {
    const ours = hintsOf(beats, this.model.beats, confirmed);
    // A 1 vouches for the beat that it is on, and would hold the tracker to this phase.
    const hints = doubt?.kind === "phase" ? { bpm: ours.bpm } : ours;
    if (doubt?.hints.bpm || doubt?.hints.exact_bpm) delete hints.bpm;
    return otherReading(beats, (await this.#ask({ ...hints, ...doubt?.hints })).beats, confirmed, doubt?.kind);
  }

  /** One question at a time, since each takes the server a while. */
  async #update() {
    clearTimeout(this.#retry);
    if (this.busy || !this.model || this.signal.aborted || this.annotation.gesture?.unfinished) return;
    const { document } = this.annotation;
    this.busy = true;
    const outcome = await this.#proposalFor(document).then((proposed) => ({ proposed, failure: null }), (error) => {
      if (!(error.status < 500)) this.#retry = setTimeout(() => this.#update(), RETRY_MS);
      return { failure: error.message };
    });
    this.busy = false;
    if (document === this.annotation.document) this.#become(outcome);
    else this.#update();
  }

  async #proposalFor({ beats, confirmed, state }) {
    const lead = state === "edited" && strayBeat(beats, confirmed);
    if (!lead) return null;
    const tracked = await this.#ask({ bpm: hintsOf(beats, this.model.beats, []).bpm, beats: [lead.time] });
    const moved = atOtherPhase(beats, tracked.beats, confirmed, lead);
    return tally(beats, moved) && { beats: moved, lead };
  }

  async #ask(hints) {
    const answer = await requestJson(`/${this.key}/suggestion`, { method: "POST", json: hints });
    return { ...answer, beats: fromColumns(answer) };
  }

  #become(outcome) {
    Object.assign(this, outcome);
    if (!this.signal.aborted) this.dispatchEvent(new Event("change"));
  }
}
