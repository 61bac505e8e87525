// The switches, sliders and labels that follow the editor's state and the user's settings.

import { barsOf, median, tempoOf } from "../beats/grid.js";
import { byId, clock, plural, setText } from "../dom.js";
import { changeSetting, settingChanges, settings } from "../storage.js";
import { attempt } from "./commands.js";
import { setMeter } from "./fixes.js";

const METERS = [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];

export function bindControls(editor, signal) {
  for (const control of document.querySelectorAll("[data-setting]")) {
    const name = control.dataset.setting;
    const event = control.matches("button") ? "click" : control.type === "range" ? "input" : "change";
    control.addEventListener(event, () => {
      if (!control.reportValidity()) return;
      const value = control.type === "checkbox" ? control.checked : control.value;
      changeSetting(name, typeof settings[name] === "number" ? Number(value) : value);
    });
  }
  byId("meter").append(new Option("Meter", ""), ...METERS.map((meter) => new Option(`Bars of ${meter}`, meter)));
  byId("meter").options[0].hidden = true;
  byId("meter").onchange = ({ target }) => {
    attempt(() => setMeter(editor, Number(target.value)));
    showState(editor);
  };
  byId("speed").onchange = ({ target }) => editor.player.set({ speed: Number(target.value) });
  // After a pointer has set a control, the arrow keys belong to the song again.
  let pointed = null;
  byId("workbench").addEventListener("pointerdown", ({ target }) => { pointed = target; });
  byId("workbench").addEventListener("change", ({ target }) => {
    if (target === pointed && target.matches("select, [type=range]")) target.blur();
  });
  byId("length").textContent = `of ${clock(editor.sound.duration)}`;
  editor.addEventListener("change", () => showState(editor), { signal });
  settingChanges.addEventListener("change", () => showSettings(editor), { signal });
  showSettings(editor);
}

function showSettings(editor) {
  for (const control of document.querySelectorAll("[data-setting]")) {
    const value = settings[control.dataset.setting];
    if (control.matches("button")) control.ariaPressed = control.value === String(value);
    else control[control.type === "checkbox" ? "checked" : "value"] = value;
  }
  editor.player.music.gain.value = settings.music ** 2;
  editor.player.clicks.gain.value = settings.clicks ** 2;
  editor.changed();
}

function showState(editor) {
  const { annotation, beats, passage, player } = editor;
  const [from, to] = editor.range();
  const checked = annotation.state === "checked";
  setText(byId("checked"), checked ? "✓ Checked" : "Mark as checked");
  byId("checked").ariaPressed = checked;
  byId("undo").disabled = !annotation.canUndo;
  byId("redo").disabled = !annotation.canRedo;
  byId("play").classList.toggle("playing", player.playing);
  byId("play").ariaLabel = player.playing ? "Pause" : "Play";
  byId("loop").ariaPressed = Boolean(player.loop);
  byId("speed").value = player.speed;
  setText(byId("tempo"), tempoOf(beats.slice(from, to))?.toFixed(1) ?? "–");
  setText(byId("scope"), passage ? `${plural(to - from, "beat")} selected` : "Drag over the waveform to select a passage");
  setText(byId("reach"), passage ? "Passage" : "Whole song");
  byId("deselect").hidden = !passage;
  byId("clear").firstChild.textContent = passage ? "Clear passage" : "Clear all";
  const bars = barsOf(beats).filter((bar) => bar.length && bar.end > from && bar.start < to);
  // Blank where bars vary, so that any meter can be chosen to make them even.
  const even = bars.slice(1, -1).every((bar) => bar.length === bars[1].length);
  const meter = median(bars.map((bar) => bar.meter));
  byId("meter").value = even && METERS.includes(meter) ? meter : "";
  showVerdict(editor);
}

function showVerdict({ beats, differences, suggestion }) {
  if (!suggestion) return;
  const { beats: theirs, confidence, failure } = suggestion;
  const sure = confidence === null ? "" : ` · ${Math.round(100 * confidence)}% confident`;
  let verdict = `Same beats as the model${sure}`;
  if (failure) verdict = `No suggestion: ${failure}`;
  else if (!theirs.length) verdict = "The model hears no beat";
  else if (!beats.length) verdict = `The model hears ${plural(theirs.length, "beat")}`;
  else if (differences.length) verdict = `Differs from the model in ${plural(differences.length, "place")}`;
  setText(byId("verdict"), verdict);
  byId("verdict").className = failure ? "bad" : "";
  byId("next-difference").hidden = !differences.length || !theirs.length;
  byId("use-model").hidden = !theirs?.length || (beats.length > 0 && !differences.length);
}
