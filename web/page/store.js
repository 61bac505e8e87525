// @ts-check
// What the page keeps in the browser: each song's entry, its sound, and the network's activations.

import { openDB } from "idb";
import { showProblem } from "./messages.js";

/**
 * @typedef {object} Entry
 * @property {string} id A digest of the sound.
 * @property {string} title
 * @property {number} added In milliseconds since 1970.
 * @property {number} seconds
 * @property {import("musicality").Rhythm | null} rhythm It is null until the song has been tracked.
 * @property {import("musicality").Hints} hints The person's corrections, which `rhythm` obeys.
 * @property {{time: number, name: string}[]} names Each names the part that plays at its time.
 * @property {import("./music/drill.js").Drill} drill How the song is being practised.
 * @property {import("./music/drill.js").Drill[]} kept The loops that were kept, each with its settings.
 *
 * @typedef {{songs: Entry, sounds: Blob, activations: Uint8Array}} Stored What each store holds under a song's id.
 */

/** Of the database and all that is in it. A later one must migrate this one in `upgrade`. */
const VERSION = 1;
const STORES = ["songs", "sounds", "activations"];
/** @type {Promise<import("idb").IDBPDatabase> | undefined} */
let opened;
/** @type {Map<string, Partial<Stored>>} What the browser refused to store. It stays here, and in use, until there is room. */
export const waiting = new Map();

const database = () => opened ??= openDB("musicality-practice", VERSION, {
  upgrade: (fresh) => STORES.forEach((name) => fresh.createObjectStore(name)),
  // A newer page in another tab is waiting to migrate.
  blocking: () => opened?.then((each) => each.close()),
});

/** The newest first. @returns {Promise<Entry[]>} */
export async function allEntries() {
  const stored = await database().then((each) => each.getAll("songs")).catch((error) => {
    showProblem("Stored songs cannot be read here.", error);
    return [];
  });
  const unstored = [...waiting.values()].map((values) => values.songs);
  return [...stored.filter(({ id }) => !waiting.has(id)), ...unstored].sort((a, b) => b.added - a.added);
}

/** @type {<Name extends keyof Stored>(store: Name, id: string) => Promise<Stored[Name] | undefined>} */
export const read = async (store, id) => waiting.get(id)?.[store] ?? database().then((each) => each.get(store, id), () => undefined);

/** Store an entry and other values of its song: all of them, or none. @param {Entry} entry @param {Partial<Stored>} more */
export async function write(entry, more = {}) {
  const values = { ...waiting.get(entry.id), ...more, songs: entry };
  waiting.delete(entry.id);
  await transact(values, (transaction) => Promise.all(
    Object.entries(values).map(async ([store, value]) => transaction.objectStore(store).put(value, entry.id))));
}

/**
 * Store a change that has been made to `entry`. It is made again to the stored entry, so that work done in another tab stays.
 * @param {Entry} entry @param {(stored: Entry) => Partial<Entry>} change
 */
export async function update(entry, change) {
  if (waiting.has(entry.id)) return keepWaiting({ songs: entry });
  await transact({ songs: entry }, async (transaction) => {
    const songs = transaction.objectStore("songs");
    const stored = await songs.get(entry.id);
    if (stored) await songs.put({ ...stored, ...change(stored) }, entry.id);
    else showProblem("This song was deleted in another tab, so changes to it are not kept.");
  });
}

/** @param {string} id */
export async function remove(id) {
  waiting.delete(id);
  const transaction = await database().then((each) => each.transaction(STORES, "readwrite"), () => undefined);
  await Promise.all([transaction?.done, ...STORES.map((store) => transaction?.objectStore(store).delete(id))]);
  await writeWaiting();
}

/** The event "stored" on the window says that the list of songs may have changed. */
async function writeWaiting() {
  for (const { songs } of [...waiting.values()]) if (songs) await write(songs);
  dispatchEvent(new Event("stored"));
}

/** @param {Partial<Stored> & {songs: Entry}} values */
function keepWaiting(values) {
  waiting.set(values.songs.id, { ...waiting.get(values.songs.id), ...values });
}

/**
 * Run a transaction. If it fails, say so, and keep the `values` that it was to store.
 * @param {Partial<Stored> & {songs: Entry}} values
 * @param {(transaction: import("idb").IDBPTransaction<unknown, string[], "readwrite">) => Promise<unknown>} run
 */
async function transact(values, run) {
  try {
    const transaction = (await database()).transaction(STORES, "readwrite");
    await Promise.all([transaction.done, run(transaction)]);
  } catch (error) {
    keepWaiting(values);
    showProblem(`${values.songs.title} works for now, but is not stored.`, error, writeWaiting);
  }
}

addEventListener("beforeunload", (event) => waiting.size && event.preventDefault());
