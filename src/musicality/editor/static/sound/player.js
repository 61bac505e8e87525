// Playback. Music and clicks are queued on whole frames of one clock, a short block at a time,
// so they cannot drift apart, and an edit is heard by the next beat.

import { indexFrom } from "../beats/grid.js";
import { clickSounds } from "./clicks.js";
import { HOP_SAMPLES, stretch } from "./stretch.js";

const BLOCK_SAMPLES = 5 * HOP_SAMPLES;
const AHEAD_SECONDS = 0.4;
const LEAD_SECONDS = 0.05;

export class Player extends EventTarget {
  playing = false;
  speed = 1;
  loop = null;
  #rest = 0;
  #blocks = [];
  #sources = new Set();
  #next = null;
  #timer = 0;

  /** `beatsToClick()` is asked afresh for each block. */
  constructor(sound, beatsToClick, context = new AudioContext({ sampleRate: sound.rate })) {
    super();
    Object.assign(this, { sound, beatsToClick, context });
    [this.music, this.clicks] = [0, 0].map(() => new GainNode(context));
    this.music.connect(context.destination);
    this.clicks.connect(context.destination);
    this.tones = clickSounds(sound.rate);
  }

  /** The second of the song that reached the ear at `moment`, on the clock of events' time stamps. */
  time(moment = performance.now()) {
    if (!this.playing) return this.#rest;
    const { contextTime, performanceTime } = this.context.getOutputTimestamp();
    const heard = performanceTime ? contextTime + (moment - performanceTime) / 1000 : 0;
    const frame = heard * this.sound.rate;
    const block = this.#blocks.findLast((each) => each.frame <= frame);
    if (!block) return this.#rest;
    return (block.cursor + Math.min(frame - block.frame, block.length) * this.speed) / this.sound.rate;
  }

  play() {
    if (this.playing) return;
    const [start, end] = this.loop ?? [0, this.sound.duration];
    if (this.#rest < start || this.#rest >= end - 0.01) this.#rest = start;
    this.context.resume();
    this.playing = true;
    this.#next = { frame: 0, cursor: Math.floor(this.#rest * this.sound.rate) };
    this.queue(AHEAD_SECONDS);
    this.#timer = setInterval(() => this.#keepGoing(), 40);
    this.dispatchEvent(new Event("change"));
  }

  pause() {
    if (!this.playing) return;
    this.#stop();
    this.dispatchEvent(new Event("change"));
  }

  seek(time) {
    const rest = Math.max(0, Math.min(this.sound.duration, time));
    this.#restart(() => {
      if (this.loop && (rest < this.loop[0] || rest > this.loop[1])) this.loop = null;
      this.#rest = rest;
    });
  }

  /** Change `speed` or `loop` ([start, end] in seconds, or null). */
  set(settings) {
    this.#restart(() => Object.assign(this, settings));
  }

  close() {
    this.pause();
    this.context.close();
  }

  /** Queue sound up to `seconds` from now. */
  queue(seconds) {
    const { rate, samples } = this.sound;
    const now = Math.ceil(this.context.currentTime * rate);
    const [start, end] = this.loop?.map((time) => Math.round(time * rate)) ?? [0, samples.length];
    let { frame, cursor, tail } = this.#next;
    if (frame <= now) frame = now + Math.round(LEAD_SECONDS * rate);
    while (frame < now + seconds * rate && (cursor < end || this.loop)) {
      if (cursor >= end) cursor = start;
      const length = Math.min(BLOCK_SAMPLES, Math.ceil((end - cursor) / this.speed));
      const buffer = new AudioBuffer({ length, sampleRate: rate });
      tail = stretch(samples, cursor, this.speed, buffer.getChannelData(0), tail);
      if (length < BLOCK_SAMPLES) tail = undefined;
      this.#sound(buffer, frame, this.music);
      this.#queueClicks(frame, cursor, length);
      this.#blocks = [...this.#blocks.slice(-40), { frame, cursor, length }];
      frame += length;
      cursor += length * this.speed;
    }
    this.#next = { frame, cursor, tail };
  }

  #queueClicks(frame, cursor, length) {
    const { rate } = this.sound;
    const beats = this.beatsToClick();
    const [from, to] = [cursor, cursor + length * this.speed].map((at) => indexFrom(beats, (at - 0.5) / rate));
    for (const { time, position, count } of beats.slice(from, to)) {
      const buffer = this.tones[count === 1 ? "count" : position === 1 ? "bar" : "beat"];
      this.#sound(buffer, frame + Math.round((time * rate - cursor) / this.speed), this.clicks);
    }
  }

  #sound(buffer, frame, output) {
    const source = new AudioBufferSourceNode(this.context, { buffer });
    source.connect(output);
    source.onended = () => this.#sources.delete(source);
    source.start(frame / this.sound.rate);
    this.#sources.add(source);
  }

  #keepGoing() {
    if (!this.loop && this.time() >= this.sound.duration - 0.001) this.pause();
    else this.queue(AHEAD_SECONDS);
  }

  #stop() {
    this.#rest = this.time();
    this.playing = false;
    this.#blocks = [];
    clearInterval(this.#timer);
    for (const source of this.#sources) source.stop();
  }

  #restart(change) {
    const wasPlaying = this.playing;
    if (wasPlaying) this.#stop();
    change();
    if (wasPlaying && (this.loop || this.#rest < this.sound.duration - 0.01)) this.play();
    else this.dispatchEvent(new Event("change"));
  }
}
