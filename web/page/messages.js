// @ts-check
// Telling the person what went wrong, and asking them before or during a long job.

import { byId, setText } from "#editor/dom.js";

/** @param {any} error */
function explain(error) {
  if (error.code === "download") return "The beat finder could not be downloaded. Check your connection.";
  if (error.name === "QuotaExceededError") return "This browser's storage is full. Delete another song, or free space on this device.";
  if (error.name === "VersionError") return "Your songs were stored by a newer version of this page. Close its tabs, and open it again online.";
  return `${error.message}.`.replace(/\.+$/, ".");
}

/** @type {(() => unknown) | undefined} */
let tryAgain;

/** Show a problem until it is dismissed. @param {string} what @param {unknown} [error] @param {() => unknown} [retry] */
export function showProblem(what, error, retry) {
  const text = [what, error && explain(error)].filter(Boolean).join(" ");
  const earlier = byId("problem").hidden ? [] : byId("problem-text").textContent.split("\n");
  setText(byId("problem-text"), [...new Set([...earlier, text])].slice(-3).join("\n"));
  byId("problem").hidden = false;
  // An earlier problem that is still shown keeps its button.
  tryAgain = retry ?? (earlier.length ? tryAgain : undefined);
  byId("retry").hidden = !tryAgain;
  byId("retry").onclick = () => {
    hideProblem();
    tryAgain?.();
  };
}

export function hideProblem() {
  byId("problem").hidden = true;
}

/**
 * Ask for a yes or, given `text`, for new text.
 * @param {{question: string, answer: string, text?: string, detail?: string}} options @returns {Promise<string | null>} Null for a no.
 */
export function ask({ question, answer, text, detail = "" }) {
  const [dialog, input] = [byId("ask"), byId("ask-text")];
  setText(byId("ask-question"), question);
  setText(byId("ask-detail"), detail);
  setText(byId("ask-yes"), answer);
  byId("ask-yes").className = text === undefined ? "danger" : "primary";
  Object.assign(input, { hidden: text === undefined, value: text ?? "" });
  byId("ask-no").onclick = () => dialog.close();
  dialog.returnValue = "";
  dialog.showModal();
  input.select();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue ? input.value.trim() : null);
  });
}

/** @typedef {{signal: AbortSignal, step: (text: string, share?: number) => void}} Job */

/**
 * Run a job behind a progress bar with a button to cancel it. A failure is shown, after the words `failed`.
 * @template T @param {string} title @param {{failed?: string, retry?: () => unknown}} options @param {(job: Job) => Promise<T>} run
 * @returns {Promise<T | undefined | null>} It is undefined after a failure, and null if the job was cancelled.
 */
export async function withProgress(title, { failed = "", retry }, run) {
  const [dialog, bar, controller] = [byId("job"), byId("job-bar"), new AbortController()];
  const { signal } = controller;
  /** @type {Job["step"]} */
  const step = (text, share) => {
    if (signal.aborted) return;
    setText(byId("job-step"), text);
    if (share === undefined) bar.removeAttribute("value");
    else bar.value = share;
  };
  const cancelled = new Promise((resolve) => signal.addEventListener("abort", () => resolve(null)));
  setText(byId("job-title"), title);
  step("");
  byId("job-cancel").onclick = dialog.oncancel = () => controller.abort();
  dialog.showModal();
  try {
    return await Promise.race([run({ signal, step }), cancelled]);
  } catch (/** @type {any} */ error) {
    if (signal.aborted) return null;
    showProblem(failed, error, error.code === "input" ? undefined : retry);
  } finally {
    dialog.close();
  }
}
