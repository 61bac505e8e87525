// @ts-check
// Playing a drill. The music and the cues are queued ahead on the audio clock, so repeats join with no gap.

import createStretcher from "signalsmith-stretch";
import moduleUrl from "signalsmith-stretch?url";
import counting from "#playback/counting.json";
import { planPass } from "../music/drill.js";
import { spanAt } from "../music/score.js";
import { loadCueSounds } from "./cues.js";
import { CUE_GAIN, GATE_SECONDS, MUSIC_GAIN, stretchOf } from "./mix.js";
import { RATE } from "./pcm.js";

// The library would otherwise make its worklet from its own source text, which minifying breaks.
createStretcher.moduleUrl = moduleUrl;

/** The stretcher must hear of a change this long before it sounds. */
const NOTICE_SECONDS = 0.15;
const AHEAD_SECONDS = 1.5;

/**
 * `at` is on the audio clock, and `queued` counts the cues that have been queued.
 * @typedef {import("../music/drill.js").Pass & {at: number, repeat: number, queued: number}} Playing
 * @typedef {{time: number, repeat: number, countIn?: number}} Place `countIn` is the count of the count-in, or 0 before its first.
 */

/** Sends "change" when it starts, stops or moves. */
export class Player extends EventTarget {
  playing = false;
  #song;
  /** @type {Place} */
  #rest = { time: 0, repeat: 0 };
  /** @type {Playing[]} */
  #passes = [];
  /** @type {Map<AudioBufferSourceNode, number>} Each cue that is queued, with the time of its beat. */
  #cues = new Map();
  /** @type {ReturnType<typeof connect> | undefined} */
  #connecting;
  /** @type {Awaited<ReturnType<typeof connect>> | undefined} */
  #output;
  #timer = 0;

  /** @param {import("../song/song.js").Song} song */
  constructor(song) {
    super();
    this.#song = song;
    this.#rest.time = song.span.start;
  }

  /** What reached the ear at `moment`, on the clock of events' time stamps. @returns {Place} */
  place(moment = performance.now()) {
    if (!this.#output || !this.#passes.length) return this.#rest;
    const { contextTime = 0, performanceTime } = this.#output.context.getOutputTimestamp();
    // Just after a start, the stamp is still that of the pause before.
    const heard = contextTime + (performanceTime ? (moment - performanceTime) / 1000 : 0);
    return this.#placeAt(Math.min(heard, this.#output.context.currentTime));
  }

  async play() {
    this.playing = true;
    this.dispatchEvent(new Event("change"));
    try {
      this.#output = await (this.#connecting ??= connect(this.#song.pcm));
      if (this.playing) await this.#output.context.resume();
    } catch (error) {
      this.#connecting = undefined;
      this.pause();
      throw error;
    }
    if (!this.playing) return;
    const [{ score, drill, span }, { time, repeat }] = [this.#song, this.#rest];
    const countIn = drill.countIn !== "off";
    // A count-in is for dancing from a 1, so it goes back to the last one.
    const start = countIn && time > score.beats[0].time ? spanAt(score.eights, time).start : time;
    this.#begin({ time: time < span.end ? Math.max(start, span.start) : span.start, repeat }, countIn);
    clearInterval(this.#timer);
    this.#timer = window.setInterval(() => this.#queue(), 50);
  }

  pause() {
    const { time, repeat } = this.place();
    this.#rest = { time, repeat };
    this.playing = false;
    clearInterval(this.#timer);
    this.#cancelFrom(0);
    this.#output?.context.suspend();
    this.dispatchEvent(new Event("change"));
  }

  /** @param {number} time */
  seek(time, { countIn = false, repeat = this.place().repeat } = {}) {
    this.#rest = { time, repeat };
    if (this.#passes.length) this.#begin(this.#rest, countIn);
    this.dispatchEvent(new Event("change"));
  }

  /** Carry on from the same place, after a change to the drill or the beats. */
  replan({ repeat = this.place().repeat } = {}) {
    const now = this.#output?.context.currentTime ?? 0;
    const { time, countIn } = this.#passes.length ? this.#placeAt(now + NOTICE_SECONDS) : this.#rest;
    const { start, end } = this.#song.span;
    this.seek(time >= start && time < end ? time : start, { countIn: countIn !== undefined && time === this.#passes.at(-1)?.start, repeat });
  }

  close() {
    this.pause();
    this.#connecting?.then(({ context }) => context.close(), () => {});
    this.#connecting = this.#output = undefined;
  }

  /** @param {number} clock @returns {Place} */
  #placeAt(clock) {
    const { at, lead, start, end, rate, cues, repeat } = this.#passes.findLast((pass) => pass.at <= clock) ?? this.#passes[0];
    const time = Math.min(end, start + Math.max(0, clock - at - lead) * rate);
    const spoken = cues.findLast((cue) => cue.isCountIn && at + cue.at <= clock && clock < at + cue.at + cue.room);
    return { time, repeat, countIn: spoken?.count ?? (lead && clock < at + lead ? 0 : undefined) };
  }

  /** @param {Place} place @param {boolean} countIn */
  #begin({ time, repeat }, countIn) {
    const at = (this.#output?.context.currentTime ?? 0) + NOTICE_SECONDS;
    this.#cancelFrom(at);
    this.#addPass(at, time, repeat, countIn);
    this.#queue();
  }

  /** @param {number} clock */
  #cancelFrom(clock) {
    this.#passes = this.#passes.filter((pass) => pass.at < clock);
    for (const pass of this.#passes) pass.queued = pass.cues.length;
    for (const [source, beat] of this.#cues) if (beat >= clock) source.stop();
    this.#output?.gate.gain.cancelScheduledValues(clock);
    if (!this.#passes.length) this.#output?.gate.gain.setValueAtTime(0, clock);
  }

  /** @param {number} at @param {number} start @param {number} repeat @param {boolean} countIn */
  #addPass(at, start, repeat, countIn) {
    if (!this.#output) return;
    const [{ score, drill, span }, { stretcher, gate }] = [this.#song, this.#output];
    const pass = { ...planPass(score, drill, { start, end: span.end, repeat, countIn }), at, repeat, queued: 0 };
    stretcher.schedule(stretchOf(pass));
    if (pass.lead) gate.gain.setTargetAtTime(0, at - counting.fade_seconds, GATE_SECONDS);
    gate.gain.setTargetAtTime(MUSIC_GAIN, at + pass.lead - counting.fade_seconds, GATE_SECONDS);
    this.#passes = [...this.#passes.slice(-3), pass];
  }

  #queue() {
    if (!this.#output) return;
    const [{ drill, span }, { context, level, cueSounds }] = [this.#song, this.#output];
    const [now, last] = [context.currentTime, this.#passes[this.#passes.length - 1]];
    // The stretcher holds one change to come, so the next pass waits until this one has begun.
    if (drill.loop && now > last.at) {
      this.#addPass(Math.max(last.at + last.length, now + counting.fade_seconds), span.start, last.repeat + 1, drill.countIn === "always");
    }
    for (const pass of this.#passes) {
      for (; pass.at + pass.cues[pass.queued]?.at < now + AHEAD_SECONDS; pass.queued++) {
        const cue = pass.cues[pass.queued];
        const [{ buffer, early }, beat] = [cueSounds(cue, drill.cue), pass.at + cue.at];
        const source = new AudioBufferSourceNode(context, { buffer });
        source.connect(level);
        source.onended = () => this.#cues.delete(source);
        // A word that should have begun already loses its start, so that its vowel is still on the beat.
        source.start(Math.max(now, beat - early), Math.max(0, now - beat + early));
        this.#cues.set(source, beat);
      }
    }
    if (!drill.loop && now > last.at + last.length) {
      this.pause();
      this.seek(0);
    }
  }
}

/** Browsers let sound start only from a tap or a key, so this waits for the first. @param {import("./pcm.js").Pcm} pcm */
async function connect(pcm) {
  const context = new AudioContext({ sampleRate: RATE });
  // Else an iPhone's silent switch mutes the page.
  Object.assign(/** @type {any} */ (navigator).audioSession ?? {}, { type: "playback" });
  const [stretcher, cueSounds] = await Promise.all([createStretcher(context), loadCueSounds()]).catch((error) => {
    context.close();
    throw error;
  });
  const copies = pcm.map((channel) => channel.slice());
  await stretcher.addBuffers(copies, copies.map((copy) => copy.buffer));
  const [gate, level] = [0, CUE_GAIN].map((gain) => new GainNode(context, { gain }));
  stretcher.connect(gate).connect(context.destination);
  level.connect(context.destination);
  return { context, stretcher, gate, level, cueSounds };
}
