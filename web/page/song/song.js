// @ts-check
// The open song: its stored entry, its sound and its player. Every change to it goes through here.

import { Score } from "../music/score.js";
import { Player } from "../sound/player.js";
import * as store from "../store.js";
import { getTracker } from "../tracker.js";

/** @typedef {import("../store.js").Entry} Entry @typedef {import("../music/drill.js").Drill} Drill */

/** Sends "change" after any change. */
export class Song extends EventTarget {
  /** @type {Pick<Entry, "hints" | "rhythm">[]} What each correction of this visit replaced. */
  history = [];

  /** @param {Entry} entry @param {import("../sound/pcm.js").Pcm} pcm @param {Uint8Array} activations */
  constructor(entry, pcm, activations) {
    super();
    this.entry = entry;
    this.pcm = pcm;
    this.activations = activations;
    this.score = scoreOf(entry);
    this.player = new Player(this);
  }

  get drill() { return this.entry.drill; }

  /** The seconds that are played: those of the loop, or all. */
  get span() {
    return this.drill.loop ? this.score.spanOf(this.drill.loop) : { start: 0, end: this.entry.seconds };
  }

  /** @param {Partial<Drill>} changes */
  setDrill(changes) {
    this.change(({ drill }) => ({ drill: { ...drill, ...changes } }));
    if (changes.loop) this.player.seek(this.span.start, { countIn: this.drill.countIn !== "off", repeat: 0 });
    else this.player.replan("speed" in changes || "rise" in changes || "loop" in changes ? { repeat: 0 } : {});
  }

  /** Go to a time, and leave the loop if that is outside it. @param {number} time */
  goTo(time) {
    const { start, end } = this.span;
    if (this.drill.loop && (time < start || time >= end)) this.setDrill({ loop: null });
    this.player.seek(time);
  }

  /** Decode again with other hints. @param {import("musicality").Hints} hints */
  async correct(hints) {
    const rhythm = await (await getTracker()).decode(this.activations, { hints });
    if (!rhythm.tempo) throw new Error("That would leave the song with no beats");
    this.history.push({ hints: this.entry.hints, rhythm: this.entry.rhythm });
    this.change(() => ({ hints, rhythm }));
    this.player.replan();
  }

  undo() {
    const earlier = this.history.pop();
    this.change(() => ({ ...earlier }));
    this.player.replan();
  }

  /** The screen's buttons hold on to a song until the next one opens, so its sound is let go here. */
  close() {
    this.player.close();
    this.pcm = [];
  }

  /** Change the entry here and in the store. @param {(entry: Entry) => Partial<Entry>} change */
  change(change) {
    const changes = change(this.entry);
    const entry = this.entry = { ...this.entry, ...changes };
    if (changes.rhythm || changes.names) this.score = scoreOf(entry);
    this.dispatchEvent(new Event("change"));
    store.update(entry, change);
  }
}

/** @param {Entry} entry */
const scoreOf = ({ rhythm, names }) => new Score(/** @type {import("musicality").Rhythm} */ (rhythm), names);
