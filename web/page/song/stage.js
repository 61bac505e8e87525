// @ts-check
// What is always in sight: the running count, the whole song as a strip, and the buttons that play it.

import { lastHeard } from "#editor/beats/grid.js";
import { countLength } from "#editor/beats/rules.js";
import { byId, clock, element, setText } from "#editor/dom.js";
import { icon } from "../controls.js";
import { showProblem } from "../messages.js";
import { countsOf, speedOf } from "../music/drill.js";
import { spanAt } from "../music/score.js";
import { markCurrent } from "./loops.js";
import { Strip } from "./strip.js";

/** Just after a 1, going back means the eight before. */
const GRACE_SECONDS = 1;

/** @typedef {import("./song.js").Song} Song */

/** @param {Song} song @param {AbortSignal} signal */
export function showStage(song, signal) {
  const [{ player }, strip] = [song, new Strip(byId("strip"), song)];
  let frame = 0;
  /** @type {Promise<WakeLockSentinel | void> | undefined} */
  let awake;

  function paint() {
    cancelAnimationFrame(frame);
    const place = player.place();
    showCount(song, place);
    strip.paint(place.time);
    markCurrent(place.time);
    if (player.playing) frame = requestAnimationFrame(paint);
  }

  /** Nobody touches a phone while they dance to it. The browser lets go of the lock whenever the page is hidden. */
  function keepAwake() {
    awake?.then((lock) => lock?.release());
    awake = player.playing ? navigator.wakeLock?.request("screen").catch(() => {}) : undefined;
  }

  function refresh() {
    const label = player.playing ? "Pause" : "Play";
    if (byId("play").ariaLabel !== label) {
      Object.assign(byId("play"), { ariaLabel: label }).replaceChildren(icon(label.toLowerCase()));
      keepAwake();
    }
    byId("back").ariaLabel = `Previous ${song.score.countName}`;
    byId("forward").ariaLabel = `Next ${song.score.countName}`;
    paint();
  }

  byId("play").onclick = () => (player.playing ? player.pause() : play(song));
  byId("back").onclick = () => {
    const time = player.place().time - (player.playing ? GRACE_SECONDS : 0.01);
    song.goTo(Math.max(song.span.start, time < song.score.beats[0].time ? 0 : spanAt(song.score.eights, time).start));
  };
  byId("forward").onclick = () => {
    const { time } = player.place();
    const next = song.score.eights.find(({ start }) => start > time + 0.01 && start < song.span.end);
    if (next || song.drill.loop) song.goTo((next ?? song.span).start);
  };
  byId("count").onclick = () => (byId("count").ariaPressed = String(byId("song").classList.toggle("big")));
  player.addEventListener("change", refresh, { signal });
  addEventListener("resize", paint, { signal });
  document.addEventListener("visibilitychange", keepAwake, { signal });
  return refresh;
}

/** @type {(song: Song) => Promise<void>} */
export const play = (song) => song.player.play().catch((error) => showProblem("The song cannot be played.", error, () => play(song)));

/** Pause on the beat so many steps away. @param {Song} song @param {number} steps */
export function stepBeats(song, steps) {
  const { beats } = song.score;
  song.player.pause();
  song.goTo(beats[Math.max(0, Math.min(beats.length - 1, lastHeard(beats, song.player.place().time) + steps))].time);
}

/** @param {Song} song @param {import("../sound/player.js").Place} place */
function showCount({ score, drill, player, entry }, { time, repeat, countIn }) {
  const index = lastHeard(score.beats, time);
  const count = countIn ?? (index >= 0 && time < score.endOf(index) ? score.beats[index].count : 0);
  const [part, eight, speed] = [spanAt(score.parts, time), spanAt(score.eights, time), speedOf(drill, repeat)];
  const where = `${part.name} · ${eight.number ? `${score.countName} ${eight.number}` : "pickup"}`;
  setText(byId("number"), count || (player.playing ? "·" : "1"));
  byId("count").className = !count ? "waiting" : countIn ? "count-in" : count === 1 ? "one" : "";
  setText(byId("where"), countIn === undefined ? where : "Count-in");
  setText(byId("clock"), drill.loop && repeat ? `Repeat ${repeat + 1} · ${clock(time)}` : clock(time));
  setText(byId("pace"), `${Math.round(speed)}%`);
  setText(byId("pace-bpm"), `${Math.round((score.tempoAt(time) * speed) / 100)} BPM`);

  const [dots, cued] = [byId("dots"), countsOf(drill.pattern)];
  const length = Math.max(count, countLength(score.rhythm.meter ?? 4));
  if (dots.children.length !== length) dots.replaceChildren(...Array.from({ length }, () => element("i")));
  [...dots.children].forEach((dot, before) => (dot.className = before + 1 === count ? "now" : cued.includes(before + 1) ? "" : "rest"));

  // A screen reader would talk over the music if this changed with every beat.
  if (!player.playing) {
    const ariaValueText = `${clock(time)}, ${where}${count ? `, count ${count}` : ""}`;
    Object.assign(byId("strip"), { ariaValueNow: time.toFixed(1), ariaValueMax: entry.seconds.toFixed(1), ariaValueText });
  }
}
