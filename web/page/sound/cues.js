// @ts-check
// The sound of each count: a word from `musicality practice`, or one of the editor's clicks.

import { decodeFile } from "musicality";
import { clickSounds } from "#editor/sound/clicks.js";
import { stretch } from "#editor/sound/stretch.js";
import counting from "#playback/counting.json";
import voiceUrl from "#playback/voice.flac?url";
import { RATE, toPcm } from "./pcm.js";

const MOST_HURRY = 2;

/**
 * `early` is how many seconds before its beat a sound starts.
 * @typedef {(cue: import("../music/drill.js").Cue, kind: string) => {buffer: AudioBuffer, early: number}} CueSounds
 * @returns {Promise<CueSounds>}
 */
export async function loadCueSounds() {
  const response = await fetch(voiceUrl).catch(() => null);
  if (!response?.ok) throw new Error("The counting voice could not be downloaded. Check your connection");
  const [voice] = await toPcm(await decodeFile(await response.blob()));
  const [clicks, slot] = [clickSounds(RATE), Math.round(counting.slot_seconds * RATE)];
  /** @type {Record<string, AudioBuffer>} */
  const words = {};

  /** @param {number} count @param {number} hurry */
  function speak(count, hurry) {
    const buffer = new AudioBuffer({ length: Math.round(slot / hurry), sampleRate: RATE });
    stretch(voice.subarray((count - 1) * slot, count * slot), 0, hurry, buffer.getChannelData(0));
    return buffer;
  }

  return ({ count, room }, kind) => {
    if (kind === "clicks" || count > counting.highest_count) return { buffer: count === 1 ? clicks.count : clicks.beat, early: 0 };
    const hurry = Math.min(MOST_HURRY, Math.max(1, Math.round((10 * counting.word_seconds) / room) / 10));
    return { buffer: words[`${count} ${hurry}`] ??= speak(count, hurry), early: counting.stress_seconds / hurry };
  };
}
