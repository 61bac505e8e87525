// @ts-check
// The package in Node.

import { Worker } from "node:worker_threads";
import { startTracker } from "./tracker.js";

export { decodeFile } from "./audio.js";
export { barAt, timeOf } from "./bars.js";
export { MusicalityError } from "./errors.js";

/** @type {typeof import("./types.js").createTracker} */
export const createTracker = (watch = {}) => startTracker((url, onReply) => (
  // The program's own flags, such as --input-type, may not suit a worker.
  new Worker(url, { execArgv: [] }).on("message", onReply).on("error", ({ message }) => onReply({ error: { message, code: "crash" } }))
), watch);
