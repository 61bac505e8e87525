// @ts-check
// The package in a browser.

import { startTracker } from "./tracker.js";

export { decodeFile } from "./audio.js";
export { barAt, timeOf } from "./bars.js";
export { MusicalityError } from "./errors.js";

/** @type {typeof import("./types.js").createTracker} */
export const createTracker = (watch = {}) => startTracker((url, onReply) => {
  const worker = new Worker(url, { type: "module" });
  worker.onmessage = ({ data }) => onReply(data);
  worker.onerror = (event) => {
    event.preventDefault();
    // The event has no message when the script itself did not arrive.
    onReply({ error: event.message ? { message: event.message, code: "crash" } : { message: `could not load ${url}`, code: "download" } });
  };
  return worker;
}, watch);
