// Where the user was in a song, so that a reload or a return finds the same view, loop and speed.

import { THIS_TAB, recall, remember } from "../storage.js";

export function keepPlace({ player, view }, name, signal) {
  const place = recall(name, THIS_TAB);
  if (place) {
    player.seek(place.time);
    player.set({ speed: place.speed, loop: place.loop });
    view.pixelsPerSecond = place.pixelsPerSecond;
    view.start = place.start ?? 0;
  }
  const keep = () => {
    const { speed, loop } = player;
    remember(name, { time: player.time(), speed, loop, start: view.start, pixelsPerSecond: view.pixelsPerSecond }, THIS_TAB);
  };
  addEventListener("pagehide", keep, { signal });
  signal.addEventListener("abort", keep);
}
