// @ts-check
// The worker: the decoder in Pyodide, and the networks in ONNX Runtime. It answers one call at a time.

import { loadPyodide } from "pyodide";
// @ts-expect-error: It has no types.
import createPyodideModule from "pyodide/pyodide.asm.mjs";
import { IN_NODE, loadFiles } from "./files.js";
import { loadNetwork } from "./network.js";

/** @type {any} */
const port = IN_NODE ? (await import("node:worker_threads")).parentPort : globalThis;
const report = (/** @type {number} */ progress) => port.postMessage({ progress });
/** @type {any} The `Bridge` of bridge.py. */
let bridge;

/** Pyodide would fetch its files by name, which a bundler changes, and it hangs if one fails. So it is handed ours. @param {Record<string, any>} files */
async function startPython(files) {
  const module = files["pyodide.asm.wasm"];
  globalThis.fetch = async (url) => new Response(String(url).endsWith(".zip") ? files["stdlib.zip"] : null);
  WebAssembly.instantiateStreaming = async (_, imports) => ({ module, instance: new WebAssembly.Instance(module, imports) });
  const indexURL = IN_NODE ? (await import("node:url")).fileURLToPath(new URL("./", import.meta.url)) : "/";
  const stdLibURL = `${indexURL}stdlib.zip`;
  const pyodide = await loadPyodide({ indexURL, stdLibURL, createPyodideModule, lockFileContents: BUILD.lock, stderr: console.warn });
  pyodide.unpackArchive(files["packages.zip"], "zip");
  return pyodide;
}

/** Copy a Python object, and free it. @param {any} proxy */
function take(proxy) {
  try {
    return proxy.toJs();
  } finally {
    proxy.destroy();
  }
}

/** @type {Record<string, (...inputs: any[]) => unknown>} */
const calls = {
  async start(urls) {
    const files = await loadFiles(urls, report);
    const [pyodide, run] = await Promise.all([startPython(files), loadNetwork(files["onnxruntime.wasm"], files["model.onnx"])]);
    const network = (/** @type {any} */ outputs, /** @type {any} */ inputs) => run(outputs.toJs(), inputs.toJs());
    bridge = pyodide.pyimport("bridge").Bridge(network, JSON.stringify(BUILD.metadata));
  },
  activations: (channels, rate) => take(bridge.activations(channels, rate, report)),
  decode: (activations, hints) => JSON.parse(bridge.decode(activations, hints)),
  format: (rhythm, name, title) => take(bridge.format(rhythm, name, title)),
};

port.addEventListener("message", async (/** @type {MessageEvent} */ { data: { name, inputs } }) => {
  try {
    port.postMessage({ value: await calls[name](...inputs) });
  } catch (/** @type {any} */ error) {
    // Our own errors in Python end their traceback with one line that is meant for users.
    const ours = error.message?.match(/^musicality\.errors\.\w+: (.*)\n$/m)?.[1];
    port.postMessage({ error: { message: ours ?? String(error.message ?? error), code: ours ? "input" : error.code ?? "crash" } });
  }
});
