// @ts-check
// The Speed and Count panels. Each control's name is that of a field of the drill.

import { countLength } from "#editor/beats/rules.js";
import { byId, element, setText } from "#editor/dom.js";
import { PATTERNS, countsOf, speedOf } from "../music/drill.js";

const [SLOWEST, FASTEST, SPEED_STEP, MOST_SEMITONES] = [25, 200, 5, 12];
/** @type {(value: number, low: number, high: number) => number} */
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** @param {import("./song.js").Song} song */
export function showSettings(song) {
  const [speeds, counts] = [byId("speed-panel").firstElementChild, byId("count-panel").firstElementChild];
  const tempo = () => song.score.tempoAt(song.player.place().time);
  const setSpeed = (/** @type {number} */ speed) => song.setDrill({ speed: clamp(speed, SLOWEST, FASTEST) });

  /** Step from the speed that is heard, which may have risen. @param {number} direction */
  function stepSpeed(direction) {
    const steps = speedOf(song.drill, song.player.place().repeat) / SPEED_STEP;
    setSpeed(SPEED_STEP * (direction > 0 ? Math.floor(steps) + 1 : Math.ceil(steps) - 1));
  }

  /** @param {number} step */
  const transpose = (step) => song.setDrill({ semitones: clamp(song.drill.semitones + step, -MOST_SEMITONES, MOST_SEMITONES) });

  function refresh() {
    const { speed, rise, goal, semitones, cue, pattern, countIn, loop } = song.drill;
    const values = { speed: Math.round(speed), slider: speed, bpm: Math.round((tempo() * speed) / 100), rise, goal };
    for (const [name, value] of Object.entries(values)) speeds.elements[name].value = value;
    for (const [name, value] of Object.entries({ cue, countIn })) counts.elements[name].value = value;
    for (const radio of counts.elements.pattern) radio.checked = radio.value === pattern;
    speeds.elements.goal.disabled = !rise;
    setText(byId("rise-note"), !rise ? "" : !loop ? "Choose a loop, and each repeat will be faster." : goal <= speed ? "Start below the top speed, so that there is room to rise." : "");
    setText(byId("semitones"), semitones ? `${semitones > 0 ? "+" : "−"}${Math.abs(semitones)}` : "0");

    const [boxes, length] = [byId("counts"), countLength(song.score.rhythm.meter ?? 4)];
    if (boxes.children.length !== length) {
      boxes.replaceChildren(...Array.from({ length }, (_, before) => (
        element("label", {}, element("input", { type: "checkbox", name: "count", value: before + 1 }), element("span", {}, String(before + 1))))));
    }
    for (const box of counts.elements.count) box.checked = countsOf(pattern).includes(Number(box.value));
  }

  speeds.onsubmit = (/** @type {Event} */ event) => event.preventDefault();
  speeds.onchange = (/** @type {{target: HTMLInputElement}} */ { target: { name, value } }) => {
    if (value === "") refresh();
    else if (name === "rise") song.setDrill({ rise: Number(value) });
    else if (name === "goal") song.setDrill({ goal: clamp(Math.round(Number(value)), SLOWEST, FASTEST) });
    else setSpeed(name === "bpm" ? (100 * Number(value)) / tempo() : Number(value));
  };
  speeds.elements.slider.oninput = () => (speeds.elements.speed.value = speeds.elements.slider.value);
  counts.onchange = (/** @type {{target: HTMLInputElement}} */ { target: { name, value } }) => {
    if (name !== "count") return song.setDrill({ [name]: value });
    const chosen = new FormData(counts).getAll("count").join(" ");
    const named = Object.keys(PATTERNS).find((key) => PATTERNS[key].filter((count) => count <= counts.elements.count.length).join(" ") === chosen);
    song.setDrill({ pattern: named ?? chosen });
  };
  byId("slower").onclick = () => stepSpeed(-1);
  byId("faster").onclick = () => stepSpeed(1);
  byId("lower").onclick = () => transpose(-1);
  byId("higher").onclick = () => transpose(1);
  return refresh;
}
