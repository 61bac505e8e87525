// @ts-check
// Loading the package's large files, in the worker. They stay as responses, because a browser keeps the machine code of
// WebAssembly that is compiled straight from one.

import { MusicalityError } from "./errors.js";

/** @typedef {Record<string, Response>} Files */

/** Streaming compilation needs this type, and not every host sends it. */
const AS_WASM = { headers: { "Content-Type": "application/wasm" } };

/**
 * Wait until every file has come whole.
 * @param {Record<string, string>} urls @param {(share: number) => void} onProgress @returns {Promise<Files>}
 */
export async function fetchFiles(urls, onProgress) {
  const total = Object.keys(urls).reduce((sum, name) => sum + BUILD.sizes[name], 0);
  let received = 0;
  return loadEach(urls, async (url, name) => {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`status ${response.status}`);
    let length = 0;
    await response.clone().body?.pipeTo(new WritableStream({
      write(chunk) {
        length += chunk.length;
        onProgress(Math.min(1, (received += chunk.length) / total));
      },
    }));
    if (length !== BUILD.sizes[name]) throw new Error("it is cut short, or is another file");
    return response.headers.get("Content-Type") === AS_WASM.headers["Content-Type"] ? response : new Response(response.body, AS_WASM);
  });
}

/** @param {Record<string, string>} urls @returns {Promise<Files>} */
export async function readFiles(urls) {
  const { readFile } = await import("node:fs/promises");
  return loadEach(urls, async (url) => new Response(new Uint8Array(await readFile(new URL(url))), AS_WASM));
}

/** @param {Record<string, string>} urls @param {(url: string, name: string) => Promise<Response>} load */
async function loadEach(urls, load) {
  return Object.fromEntries(await Promise.all(Object.entries(urls).map(async ([name, url]) => [
    name,
    await load(url, name).catch((error) => {
      throw new MusicalityError(`could not load ${url}: ${error.message}`, "download");
    }),
  ])));
}
