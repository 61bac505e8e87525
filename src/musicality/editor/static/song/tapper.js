// Tapping along. A take is fitted, and put on trial: it replaces nothing until accepted.

import { replaceBeats } from "../beats/edits.js";
import { SAME_BEAT_SECONDS, nearest, periodAt } from "../beats/grid.js";
import { tempoOf } from "../beats/rules.js";
import { LEAST_TAPS, beatsFromTaps, steadyLag } from "../beats/taps.js";
import { byId, hideToast, plural, toast } from "../dom.js";
import { THIS_TAB, changeSetting, recall, remember, settings } from "../storage.js";

const IDLE_MS = 3500;
const DOUBLE_CLICK_SECONDS = 0.4;
const NOTICEABLE_LAG_SECONDS = 0.02;

export class Tapper {
  #take = null;
  #timer = 0;
  /** Where in the song a tap started playback. */
  #startedAt = null;
  #lastTimes = [];
  /** The runs of beats from the takes that wait to be accepted. */
  #waiting = [];

  /** Waiting takes are stored under `name`, so that they outlast a reload. */
  constructor(editor, name, signal) {
    Object.assign(this, { editor, name });
    const pad = byId("pad");
    // A click comes when the finger lifts, which is too late. Enter on the pad has no pointer.
    pad.onpointerdown = (event) => event.button === 0 && this.tap(event.timeStamp);
    pad.onkeydown = (event) => event.key === "Enter" && !event.repeat && this.tap(event.timeStamp);
    editor.player.addEventListener("change", () => this.finish(), { signal });
    // The model's first beats may arrive in the middle of a take.
    editor.annotation.addEventListener("change", () => this.#propose(this.#waiting), { signal });
    addEventListener("beforeunload", (event) => this.#waiting.length && event.preventDefault(), { signal });
    signal.addEventListener("abort", () => clearTimeout(this.#timer));
    this.finish();
    this.#propose(recall(name, THIS_TAB) ?? []);
  }

  tap(moment) {
    const { player, sound, trial, view } = this.editor;
    if (trial && !trial.tapped) this.editor.startTrial(null);
    if (!player.playing && !player.loop && player.time() >= sound.duration - 0.01) {
      // The hand goes on when the music stops, and must not tap over the opening.
      this.#show("The song has ended", "go back to tap more");
      return;
    }
    if (!player.playing) {
      view.following = true;
      player.play();
      this.#startedAt = player.time();
      hideToast();
      this.editor.tapping = true;
      this.#show("Tap on a 1", "then on every beat");
      return;
    }
    const sinceStart = player.time() - (this.#startedAt ?? Infinity);
    // So soon after the start it is the second half of a double click, unless the music has a beat there.
    const now = player.time(moment - settings.tapDelayMs);
    const isOnBeat = sound.snap(now) !== now || nearest(this.editor.beats, now, SAME_BEAT_SECONDS) >= 0;
    if (!this.#take && sinceStart >= 0 && sinceStart < DOUBLE_CLICK_SECONDS * player.speed && !isOnBeat) return;
    const take = this.#take ??= { times: [], loop: player.loop, earlier: this.#waiting };
    this.editor.tapping = true;
    take.times.push(now);
    take.runs = this.#fit(take);
    this.#propose([...take.earlier, ...take.runs]);
    const run = take.runs.at(-1) ?? [];
    const tempo = tempoOf(run.slice(-16));
    const latest = run.findLast((beat) => beat.time < take.times.at(-1) + 0.15);
    this.#show(latest ? latest.count || latest.position : take.times.length, tempo ? `${tempo.toFixed(1)} BPM` : "keep going");
    byId("pad").animate({ backgroundColor: ["#6cb6ff88", "#6cb6ff14"] }, 180);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.finish(), IDLE_MS / player.speed);
  }

  finish() {
    const take = this.#take;
    this.#take = this.#startedAt = null;
    this.editor.tapping = false;
    clearTimeout(this.#timer);
    this.#show("Tap along", matchMedia("(hover: hover)").matches ? "here or with T, starting on a 1" : "starting on a 1");
    if (take && !take.runs.length) toast(`Nothing changed: a take needs ${LEAST_TAPS} steady taps or more.`);
    this.#lastTimes = take?.times ?? this.#lastTimes;
  }

  #fit({ times, loop }) {
    const { sound } = this.editor;
    const timed = (beat) => ({ ...beat, time: Math.max(0, settings.snap ? sound.snap(beat.time) : beat.time) });
    return beatsFromTaps(times, settings.tapGroup, loop)
      .map((run) => run.map(timed).filter((beat, index, all) => beat.time <= sound.duration && !(beat.time <= all[index - 1]?.time)))
      .filter((run) => run.length > 1);
  }

  #propose(runs) {
    const { editor } = this;
    if (!runs.length) {
      if (this.#waiting.length) this.#wait([]);
      if (editor.trial?.tapped) editor.startTrial(null);
      return;
    }
    const replaced = (beats, run) => (
      replaceBeats(beats, run[0].time, run.at(-1).time, run.map((beat) => ({ ...beat, placed: true })), 0.6 * periodAt(run, run.length)));
    const beats = runs.reduce(replaced, editor.beats);
    const accept = () => {
      editor.annotation.edit({ beats, ruling: { start: runs[0][0].time, end: runs.at(-1).at(-1).time, kind: "bar" } });
      this.#report(runs);
    };
    const close = () => {
      this.finish();
      this.#wait([]);
    };
    const dismiss = () => toast("Dropped the taps.", { offer: { label: "Bring them back", run: () => this.#propose(runs) } });
    const title = `${plural(runs.flat().length, "tapped beat")} at ${tempoOf(runs.at(-1)).toFixed(1)} BPM`;
    editor.startTrial({ changes: { beats }, title, verb: "Use them", accept, close, dismiss, tapped: true });
    this.#wait(runs);
  }

  #wait(runs) {
    this.#waiting = runs;
    remember(this.name, runs.length ? runs : null, THIS_TAB);
  }

  #report(runs) {
    const done = `Tapped ${plural(runs.flat().length, "beat")}.`;
    const lag = steadyLag(this.#lastTimes, this.editor.tracking.model?.beats ?? []) / this.editor.player.speed;
    if (Math.abs(lag) < NOTICEABLE_LAG_SECONDS) {
      toast(done);
      return;
    }
    const delay = settings.tapDelayMs + Math.round(1000 * lag);
    const offer = { label: `Set the delay to ${delay} ms`, run: () => changeSetting("tapDelayMs", delay) };
    toast(`${done} Your taps were ${Math.round(1000 * Math.abs(lag))} ms ${lag > 0 ? "behind" : "ahead of"} the model.`, { offer });
  }

  #show(large, small) {
    byId("pad").firstElementChild.textContent = large;
    byId("pad").lastElementChild.textContent = small;
  }
}
