// The large running count.

import { barAt, lastHeard, periodAt } from "../beats/grid.js";
import { countLength } from "../beats/rules.js";
import { byId, clock, element, setText } from "../dom.js";
import { settings } from "../storage.js";

export function showStage({ shown: beats }, time) {
  const index = lastHeard(beats, time);
  const sounding = index >= 0 && time - beats[index].time < 2 * periodAt(beats, index);
  const beat = sounding ? beats[index] : null;
  const nearby = beats[Math.max(0, index)];
  const bar = nearby && barAt(beats, Math.max(0, index));
  const counting = settings.counting === "count" && nearby?.count > 0;
  const number = (counting ? beat?.count : beat?.position) ?? 0;
  const accent = counting && number === 1 ? "count" : beat?.position === 1 ? "bar" : "";

  setText(byId("clock"), clock(time, 1));
  setText(byId("bar"), (beat?.position && bar.number) || "–");
  setText(byId("count"), number || (beat ? "•" : "–"));
  byId("count").className = beat ? accent : "idle";

  const cycle = counting ? countLength(bar.meter) : bar?.meter ?? 4;
  const length = Math.min(16, Math.max(cycle, number));
  const lamps = byId("lamps");
  if (lamps.children.length !== length) lamps.replaceChildren(...Array.from({ length }, () => element("span")));
  [...lamps.children].forEach((lamp, place) => {
    lamp.className = place + 1 === number ? `lit ${accent}` : "";
  });
}
