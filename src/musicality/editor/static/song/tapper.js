// Tapping along. The taps of one take replace the beats under them, as one step to undo.

import { replaceBeats } from "../beats/edits.js";
import { periodAt, tempoOf } from "../beats/grid.js";
import { beatsFromTaps, steadyLag } from "../beats/taps.js";
import { byId, plural, toast } from "../dom.js";
import { changeSetting, settings } from "../storage.js";

const IDLE_MS = 3500;
const NOTICEABLE_LAG_SECONDS = 0.02;

export class Tapper {
  #take = null;
  #timer = 0;

  constructor(editor, signal) {
    this.editor = editor;
    const pad = byId("pad");
    // A click comes when the finger lifts, which is too late. Enter on the pad has no pointer.
    pad.onpointerdown = (event) => event.button === 0 && this.tap(event.timeStamp);
    pad.onkeydown = (event) => event.key === "Enter" && !event.repeat && this.tap(event.timeStamp);
    editor.player.addEventListener("change", () => this.#finish(), { signal });
    signal.addEventListener("abort", () => clearTimeout(this.#timer));
    this.#finish();
  }

  tap(moment) {
    const { annotation, player, sound, view } = this.editor;
    if (!player.playing) {
      view.following = true;
      player.play();
      this.editor.tapping = true;
      this.#show("Tap on a 1", "then on every beat");
      return;
    }
    const time = player.time(moment - settings.tapDelayMs);
    const edited = this.#take && annotation.beats !== this.#take.after;
    if (edited || time < this.#take?.times.at(-1)) this.#finish();
    const take = this.#take ??= { times: [], before: annotation.beats, after: annotation.beats };
    this.editor.tapping = true;
    take.times.push(time);
    take.beats = beatsFromTaps(take.times.map((each) => (settings.snap ? sound.snap(each) : each)), settings.tapGroup);
    if (take.beats.length > 1) {
      const margin = 0.6 * periodAt(take.beats, take.beats.length);
      take.after = replaceBeats(take.before, take.beats[0].time, take.beats.at(-1).time, take.beats, margin);
      annotation.edit(take.after, { gesture: take });
    }
    const { count, position } = take.beats.at(-1);
    this.#show(count || position, tappedTempo(take.beats.slice(-16)));
    byId("pad").animate({ backgroundColor: ["#6cb6ff88", "#6cb6ff14"] }, 180);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#finish(), IDLE_MS / player.speed);
  }

  #finish() {
    const take = this.#take;
    this.#take = null;
    this.editor.tapping = false;
    clearTimeout(this.#timer);
    this.#show("Tap along", matchMedia("(hover: hover)").matches ? "here or with T, starting on a 1" : "starting on a 1");
    if (!(take?.beats.length > 1)) return;
    const done = `Tapped ${plural(take.beats.length, "beat")} at ${tappedTempo(take.beats)}.`;
    const lag = steadyLag(take.times, this.editor.suggestion?.beats ?? []) / this.editor.player.speed;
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

function tappedTempo(beats) {
  const tempo = tempoOf(beats);
  return tempo ? `${tempo.toFixed(1)} BPM` : "keep going";
}
