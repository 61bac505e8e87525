// The switches, sliders and labels that follow the editor's state and the user's settings.

import { barsOf, periodAt } from "../beats/grid.js";
import { median, tempoOf } from "../beats/rules.js";
import { sectionAt } from "../beats/sections.js";
import { byId, clock, plural, setText } from "../dom.js";
import { changeSetting, settingChanges, settings } from "../storage.js";
import { attempt, menuTakes } from "./commands.js";
import { setMeter } from "./fixes.js";
import { showProposal } from "./proposals.js";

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
  // A closed menu changes at each arrow or letter. These act when they change, so keys open them.
  for (const menu of [byId("meter"), byId("person")]) {
    menu.addEventListener("keydown", (event) => {
      if (!/^(\S$|Arrow|Page|Home|End)/.test(event.key) || event.ctrlKey || event.metaKey || !menuTakes(menu, event.key)) return;
      event.preventDefault();
      menu.showPicker?.();
    });
  }
  bindAims(editor);
  for (const tab of byId("tabs").children) {
    tab.onclick = () => {
      byId("workbench").dataset.tab = tab.value;
      for (const each of byId("tabs").children) each.ariaPressed = each === tab;
    };
  }
  byId("length").textContent = `of ${clock(editor.sound.duration)}`;
  editor.addEventListener("change", () => showState(editor), { signal });
  settingChanges.addEventListener("change", () => showSettings(editor), { signal });
  showSettings(editor);
}

/** Pointing at a row of tools lights up what they would touch. */
function bindAims(editor) {
  const beat = () => {
    const [index, { shown }] = [editor.current(), editor];
    return index < 0 ? null : [-0.4, 0.4].map((side) => shown[index].time + side * periodAt(shown, index));
  };
  const aims = {
    beat,
    selection: () => editor.passage ?? beat(),
    passage: () => editor.passage ?? [0, editor.sound.duration],
    section() {
      const section = editor.sections[sectionAt(editor.sections, editor.player.time())];
      return section && [section.start, section.end];
    },
  };
  const aimAt = (target) => {
    editor.aim = aims[target?.closest("[data-aim]")?.dataset.aim] ?? null;
    editor.changed();
  };
  for (const name of ["pointerover", "focusin"]) byId("tools").addEventListener(name, ({ target }) => aimAt(target));
  for (const name of ["pointerleave", "focusout"]) byId("tools").addEventListener(name, () => aimAt(null));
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
  const { annotation, beats, passage, player, shown } = editor;
  const [from, to] = editor.range();
  const checked = editor.document.state === "checked";
  setText(byId("checked"), checked ? "✓ Checked" : "Mark as checked");
  byId("checked").ariaPressed = checked;
  byId("undo").disabled = !annotation.canUndo;
  byId("redo").disabled = !annotation.canRedo;
  byId("play").classList.toggle("playing", player.playing);
  byId("play").ariaLabel = player.playing ? "Pause" : "Play";
  byId("loop").ariaPressed = Boolean(player.loop);
  byId("speed").value = player.speed;
  setText(byId("tempo"), tempoOf(shown.slice(...editor.range(shown)))?.toFixed(1) ?? "–");
  setText(byId("scope"), passage ? `${plural(to - from, "beat")} selected` : "No selection");
  setText(byId("reach"), passage ? "Passage" : "Song");
  byId("deselect").disabled = !passage;
  setText(byId("clear"), passage ? "Clear" : "Clear all");
  const bars = barsOf(beats).filter((bar) => bar.end > from && bar.start < to);
  // Blank where bars vary, so that any meter can be chosen to make them even.
  const even = bars.slice(1, -1).every((bar) => bar.length === bars[1].length);
  const meter = median(bars.map((bar) => bar.meter));
  byId("meter").value = even && METERS.includes(meter) ? meter : "";
  showVerdict(editor);
  showProposal(editor);
}

function showVerdict({ beats, modelDifferences: differences, doubts, tracking: { failure, model } }) {
  setText(byId("ask"), failure && !model ? "Try again" : "Ask again");
  byId("next-doubt").disabled = !doubts.length;
  setText(byId("next-doubt"), `Next doubt (${doubts.length})`);
  let verdict = `Same beats as the model${typeof model?.confidence === "number" ? ` · ${Math.round(100 * model.confidence)}% confident` : ""}`;
  if (failure) verdict = `No ${model ? "proposal" : "suggestion"}: ${failure}`;
  else if (!model) verdict = "The model is listening…";
  else if (!model.beats.length) verdict = "The model hears no beat";
  else if (!beats.length) verdict = `The model hears ${plural(model.beats.length, "beat")}`;
  else if (differences.length) verdict = `Differs from the model in ${plural(differences.length, "place")}`;
  setText(byId("verdict"), verdict);
  byId("verdict").className = failure ? "bad" : "";
  byId("next-difference").disabled = !differences.length || !model?.beats.length;
  byId("use-model").disabled = !model?.beats.length || (beats.length > 0 && !differences.length);
}
