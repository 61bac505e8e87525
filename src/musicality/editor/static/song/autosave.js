// Joins an annotation to its saver, and shows how saving goes.

import { byId, setText, toast } from "../dom.js";
import { contentOf } from "./annotation.js";

const RESTING = { new: "Not annotated yet", suggested: "Saved · not checked yet", edited: "Saved · edited, not checked yet" };

export function autosave(annotation, saver, signal) {
  const show = () => showStatus(annotation, saver);
  annotation.addEventListener("change", () => saver.save(contentOf(annotation.document)), { signal });
  saver.addEventListener("change", show, { signal });
  document.addEventListener("visibilitychange", () => document.hidden && saver.flush(), { signal });
  addEventListener("pagehide", () => saver.flush(), { signal });
  addEventListener("beforeunload", (event) => {
    if (["failed", "conflict"].includes(saver.status)) event.preventDefault();
  }, { signal });
  signal.addEventListener("abort", async () => {
    await saver.close();
    if (saver.status === "saved") return;
    const kept = saver.hasDraft ? " Open it again to save them." : "";
    toast(`Your last edits to that song are not saved: ${saver.dispute || saver.failure}.${kept}`, { bad: true });
  });
  byId("keep-mine").onclick = () => saver.overwrite().catch((error) => toast(`Not saved: ${error.message}`, { bad: true }));
  byId("take-theirs").onclick = () => {
    saver.giveWay();
    dispatchEvent(new HashChangeEvent("hashchange"));
  };
  show();
}

export function showTrouble(message, { conflict = false } = {}) {
  byId("trouble").hidden = !message;
  setText(byId("trouble").firstElementChild, message);
  byId("keep-mine").hidden = byId("take-theirs").hidden = !conflict;
}

function showStatus(annotation, { status, failure, dispute, hasDraft }) {
  const kept = hasDraft ? "Your edits are kept in this browser" : "Keep this tab open";
  const trouble = {
    failed: `Not saved: ${failure}. ${kept}, and saving is tried again every second.`,
    conflict: `Conflict: ${dispute}, so your edits here are not saved.`,
  }[status] ?? "";
  showTrouble(trouble, { conflict: status === "conflict" });
  const resting = RESTING[annotation.document.state] ?? "Saved";
  setText(byId("save-status"), trouble ? "Not saved" : status === "saving" ? "Saving…" : resting);
  byId("save-status").className = trouble ? "bad" : "";
}
