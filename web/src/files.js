// @ts-check
// Loading the package's large files, in the worker.

import { MusicalityError } from "./errors.js";

export const IN_NODE = !("WorkerGlobalScope" in globalThis);

/**
 * @param {Record<string, string>} urls @param {(share: number) => void} onProgress
 * @returns {Promise<Record<string, any>>} By name, a `WebAssembly.Module` or a `Uint8Array`.
 */
export async function loadFiles(urls, onProgress) {
  const total = Object.keys(urls).reduce((sum, name) => sum + BUILD.sizes[name], 0);
  let loaded = 0;
  return Object.fromEntries(await Promise.all(Object.entries(urls).map(async ([name, url]) => {
    // Chromium fails a large download that its cache cannot hold, as in a private window, so a second try goes round the cache.
    const content = await loadFile(name, url).catch(() => loadFile(name, url, "no-store")).catch((error) => {
      throw new MusicalityError(`could not load ${url}: ${error.message}`, "download");
    });
    onProgress((loaded += BUILD.sizes[name]) / total);
    return [name, content];
  })));
}

/** @param {string} name @param {string} url @param {RequestCache} [cache] */
async function loadFile(name, url, cache) {
  const response = IN_NODE ? null : await fetch(url, { cache });
  if (response?.ok === false) throw new Error(`status ${response.status}`);
  // A browser keeps the machine code of a module that is compiled straight from its response, so later starts are quicker.
  // Only Pyodide's is: to keep ONNX Runtime's, Chromium takes 200 MB more.
  const isWasm = response?.headers.get("Content-Type") === "application/wasm";
  if (isWasm && name === "pyodide.asm.wasm") return WebAssembly.compileStreaming(response);
  const bytes = new Uint8Array(await (response?.arrayBuffer() ?? (await import("node:fs/promises")).readFile(new URL(url))));
  if (bytes.length !== BUILD.sizes[name]) throw new Error("it is cut short, or is another file");
  return name.endsWith(".wasm") ? WebAssembly.compile(bytes) : bytes;
}
