// @ts-check
// The worker, as the calling thread sees it: a queue of calls, each of which can be cancelled.

import { MusicalityError } from "./errors.js";

// Each address is spelt out, since that is how a bundler knows to copy a file.
const WORKER = new URL("./worker.js", import.meta.url);
const FILES = {
  "model.onnx": new URL("./model.onnx", import.meta.url).href,
  "onnxruntime.wasm": new URL("./onnxruntime.wasm", import.meta.url).href,
  "packages.zip": new URL("./packages.zip", import.meta.url).href,
  "pyodide.asm.wasm": new URL("./pyodide.asm.wasm", import.meta.url).href,
  "stdlib.zip": new URL("./stdlib.zip", import.meta.url).href,
};

/**
 * @typedef {import("./types.js").Watch} Watch
 * @typedef {{progress?: number, value?: any, error?: {message: string, code: MusicalityError["code"]}}} Reply
 * @typedef {{postMessage(message: any, transfer: any[]): void, terminate(): void, ref?(): void, unref?(): void}} Thread
 * @typedef {(url: URL, onReply: (reply: Reply) => void) => Thread} Spawn
 */

export class Engine {
  #spawn;
  /** @type {Thread | undefined} */
  #thread;
  /** @type {(reply: Reply) => void} */
  #onReply = () => {};
  /** @type {Promise<unknown>} */
  #queue = Promise.resolve();
  #closing = new AbortController();

  /** @param {Spawn} spawn */
  constructor(spawn) {
    this.#spawn = spawn;
  }

  /** @param {Watch} watch */
  async start(watch) {
    const thread = this.#spawn(WORKER, (reply) => this.#thread === thread && this.#onReply(reply));
    this.#thread = thread;
    await this.#send("start", [FILES], watch);
  }

  /**
   * Call one of the worker's functions, after those that are waiting.
   * @param {string} name @param {unknown[]} inputs @param {Watch} watch @param {ArrayBuffer[]} transfer
   * @returns {Promise<any>}
   */
  call(name, inputs, { onProgress, signal }, transfer = []) {
    const turn = this.#queue.then(async () => {
      for (const each of [signal, this.#closing.signal]) each?.throwIfAborted();
      if (!this.#thread) await this.start({ signal });
      return this.#send(name, inputs, { onProgress, signal }, transfer);
    });
    this.#queue = turn.catch(() => {});
    return unlessAborted(turn, signal);
  }

  close() {
    this.#closing.abort(new MusicalityError("the tracker is closed"));
    this.#stop();
  }

  /** @param {string} name @param {unknown[]} inputs @param {Watch} watch @param {ArrayBuffer[]} transfer */
  async #send(name, inputs, { onProgress, signal }, transfer = []) {
    const answer = new Promise((resolve, reject) => {
      this.#onReply = ({ progress, value, error }) => {
        try {
          if (error) throw new MusicalityError(error.message, error.code);
          if (progress === undefined) resolve(value);
          else if (!signal?.aborted) onProgress?.(progress);
        } catch (thrown) {
          reject(thrown);
        }
      };
      this.#thread?.postMessage({ name, inputs }, transfer);
    });
    this.#thread?.ref?.();
    try {
      return await unlessAborted(unlessAborted(answer, signal), this.#closing.signal);
    } catch (error) {
      // A busy worker reads no message, so the way to stop it is to end it. The next call starts another.
      if (!(error instanceof MusicalityError && error.code === "input")) this.#stop();
      throw error;
    } finally {
      // An idle worker must not keep Node running.
      this.#thread?.unref?.();
    }
  }

  #stop() {
    this.#thread?.terminate();
    this.#thread = undefined;
  }
}

/** @template T @param {Promise<T>} promise @param {AbortSignal} [signal] @returns {Promise<T>} */
export function unlessAborted(promise, signal) {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    promise.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
  });
}
