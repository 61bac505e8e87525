// Earlier versions, and drafts that were never saved. Each is shown and heard before it is taken.

import { query, requestJson } from "../api.js";
import { fromColumns } from "../beats/grid.js";
import { prevailingMeter, tempoOf } from "../beats/rules.js";
import { byId, element, plural, reporting, toast } from "../dom.js";
import { showDetails } from "./details.js";

const REASONS = {
  conflict: "replaced in a conflict",
  opened: "before a visit’s first edit",
  interrupted: "a save that was cut off",
};

const when = (milliseconds) => new Date(milliseconds).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });

export function bindVersions({ key, person }, editor, drafts, signal) {
  const dialog = byId("version-list");
  const rowOf = ({ stamp, reason, problem, ...figures }) => {
    const onclick = reporting("Cannot show that version", async () => {
      const content = await requestJson(`/${key}/versions/${stamp}${query(person)}`);
      dialog.close();
      preview(editor, content, `The version of ${when(stamp / 1000)}`, "Restore it");
    });
    const about = [problem ?? summary(figures), REASONS[reason]].filter(Boolean).join(" · ");
    return element("button", { onclick, disabled: Boolean(problem) }, element("strong", {}, when(stamp / 1000)), element("small", {}, about));
  };
  byId("versions").onclick = reporting("Cannot list the versions", async () => {
    const { versions } = await requestJson(`/${key}/versions${query(person)}`);
    byId("version-rows").replaceChildren(...versions.length ? versions.reverse().map(rowOf) : ["None yet."]);
    dialog.showModal();
    byId("version-rows").firstElementChild?.focus();
  });
  dialog.onkeydown = (event) => {
    const neighbour = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
    if (neighbour) event.target[neighbour]?.focus();
  };
  signal.addEventListener("abort", () => dialog.close());
  offerDrafts(editor, drafts);
}

function offerDrafts(editor, drafts) {
  const [draft] = drafts.others();
  byId("left-over").hidden = !draft;
  if (!draft) return;
  const { content } = draft;
  const beats = fromColumns(content);
  const figures = summary({ beats: beats.length, tempo: tempoOf(beats), meter: prevailingMeter(beats) });
  byId("left-over").firstElementChild.textContent = `This browser has edits from another visit that are not saved: ${figures}.`;
  const forget = () => {
    draft.forget();
    offerDrafts(editor, drafts);
  };
  byId("show-draft").onclick = () => preview(editor, content, "The unsaved edits", "Use them", () => {
    editor.annotation.describe(content.details);
    showDetails(editor.annotation);
    forget();
  });
  byId("delete-draft").onclick = () => confirm("Delete those edits for good?") && forget();
}

function preview(editor, content, title, verb, then = () => {}) {
  const beats = fromColumns(content, content.marks);
  const accept = () => {
    editor.annotation.edit(beats, { state: content.state, sections: content.sections ?? [], hints: content.marks.hints ?? {} });
    toast("The beats are back as they were then. Undo returns.");
    then();
  };
  editor.propose({ beats, title, verb, accept });
}

function summary({ beats, tempo, meter, state, annotator }) {
  return [plural(beats, "beat"), tempo && `${tempo.toFixed(1)} BPM`, meter && `bars of ${meter}`, state, annotator]
    .filter(Boolean).join(" · ");
}
