// @ts-check
// The Save panel: the practice track, the count sheet and the beats. Python's own writers make all but the first.

import { byId, clock, setText, toast } from "#editor/dom.js";
import { download } from "../controls.js";
import { waitForTracker } from "../intake.js";
import { withProgress } from "../messages.js";
import { speedOf } from "../music/drill.js";
import { planTrack, recordTrack } from "../sound/recording.js";

/** A WAV of this length takes 635 MB. */
const MAX_MINUTES = 60;

/** @param {import("./song.js").Song} song */
export function showFiles(song) {
  const repeats = () => Number(byId("repeats").value);

  function trackName() {
    const { score, drill } = song;
    const speeds = new Set([0, drill.loop ? repeats() - 1 : 0].map((repeat) => Math.round(speedOf(drill, repeat))));
    return `${drill.loop ? score.nameOf(drill.loop) : "Whole song"} at ${[...speeds].join("–")}%`;
  }

  /** @param {Blob} content @param {string} name */
  function save(content, name) {
    download(content, name);
    toast(`Saved ${name}`);
  }

  /** @param {"json" | "midi" | "sheet"} format */
  const write = (format) => withProgress("Writing the file", { failed: "The file was not made." }, async (job) => (
    (await waitForTracker(job)).format(song.score.withNames(), format, { title: song.entry.title })));

  byId("save-track").onclick = async () => {
    song.player.pause();
    const track = await withProgress(trackName(), { failed: "The practice track was not made." }, async ({ step, signal }) => {
      if (planTrack(song, repeats()).seconds > 60 * MAX_MINUTES) throw new Error(`It would be longer than the limit of ${MAX_MINUTES} minutes`);
      return recordTrack(song, repeats(), { signal, onProgress: (share) => step("Making the practice track", share) });
    });
    if (track) save(track, `${song.entry.title} - ${trackName()}.wav`);
  };
  for (const [format, suffix, type] of /** @type {const} */ ([["json", "json", "application/json"], ["midi", "mid", "audio/midi"]])) {
    byId(`save-${format}`).onclick = async () => {
      const content = await write(format);
      if (content) save(new Blob([content], { type }), `${song.entry.title}.${suffix}`);
    };
  }
  byId("show-sheet").onclick = async () => {
    const content = await write("sheet");
    if (!content) return;
    // Notes that were typed into the sheet stay for as long as the sheet is the same.
    const [frame, sheet] = [byId("sheet-frame"), new TextDecoder().decode(content)];
    if (frame.srcdoc !== sheet) frame.srcdoc = sheet;
    byId("sheet").showModal();
  };
  byId("print").onclick = () => byId("sheet-frame").contentWindow.print();
  byId("close-sheet").onclick = () => byId("sheet").close();

  function refresh() {
    byId("repeats").parentElement.hidden = !song.drill.loop;
    setText(byId("track-name"), `${trackName()} · ${clock(planTrack(song, repeats()).seconds)}`);
  }
  byId("repeats").onchange = refresh;
  return refresh;
}
