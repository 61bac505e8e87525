// @ts-check
// The page's one tracker, and the download that comes before it on a first visit.

import { createTracker } from "musicality";

/** Sends "change" when `share`, of the download, or `state` does. */
export const loading = Object.assign(new EventTarget(), {
  /** @type {"loading" | "ready" | "online only" | "failed"} */
  state: "loading",
  share: 0,
});
/** @type {Promise<import("musicality").Tracker> | undefined} */
let started;

/** The tracker. After a failure, the next call tries again. */
export function getTracker() {
  return started ??= start().catch((error) => {
    started = undefined;
    report({ state: "failed" });
    throw error;
  });
}

/** A tracker that has run holds 300 MB and never gives any back, so it is ended until it is next wanted. */
export function releaseTracker() {
  started?.then((tracker) => tracker.close(), () => {});
  started = undefined;
}

/** Start the tracker ahead of need. A failure is reported when it is needed. */
export const prepareTracker = () => getTracker().catch(() => {});

async function start() {
  report({ state: "loading", share: 0 });
  const isKept = await keepOffline().catch(() => false);
  const tracker = await createTracker({ onProgress: (share) => isKept || report({ share }) });
  report({ state: isKept ? "ready" : "online only" });
  return tracker;
}

/** Wait until the service worker has every file, so that none is downloaded twice. Returns whether it has. */
async function keepOffline() {
  const { serviceWorker } = navigator;
  serviceWorker.onmessage = ({ data }) => loading.state === "loading" && report({ share: data });
  const { active, waiting, installing } = await serviceWorker.register("service-worker.js");
  const worker = active ?? waiting ?? installing;
  while (worker && worker.state !== "activated" && worker.state !== "redundant") {
    await new Promise((resolve) => worker.addEventListener("statechange", resolve, { once: true }));
  }
  return worker?.state === "activated";
}

/** @param {Partial<typeof loading>} changes */
function report(changes) {
  Object.assign(loading, changes).dispatchEvent(new Event("change"));
}
