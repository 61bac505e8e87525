// @ts-check
// ONNX Runtime, called synchronously.
//
// The decoder asks the beat-level network questions from deep in its Python, and cannot wait for a promise without
// headers that a static host does not send. The runtime's own WebAssembly functions need no waiting, so we call those.
// They are not a public interface, which is why package.json pins the runtime's version.

// @ts-expect-error: It has no types.
import loadRuntime from "onnxruntime-web/ort-wasm-simd-threaded.mjs";

const [FLOAT32, ON_CPU, ALL_OPTIMISATIONS, LOG_ERRORS] = [1, 1, 99, 3];

/**
 * @typedef {[name: string, shape: number[], data: Float32Array]} Input
 * @typedef {{shape: number[], data: Float32Array}} Output
 * @param {WebAssembly.Module} module
 * @param {Uint8Array} model
 * @returns {Promise<(outputs: string[], inputs: Input[]) => Output[]>}
 */
export async function loadNetwork(module, model) {
  /** @type {(imports: WebAssembly.Imports, done: Function) => void} */
  const instantiateWasm = (imports, done) => done(new WebAssembly.Instance(module, imports), module);
  const ort = await loadRuntime({ instantiateWasm, numThreads: 1, locateFile: String });
  /** @type {(() => void)[]} */
  const releases = [];

  /** Copy bytes into the runtime's memory, until the next `release`. @param {ArrayBufferView} view */
  function copyIn({ buffer, byteOffset, byteLength }) {
    const pointer = ort._malloc(byteLength);
    check(pointer);
    ort.HEAPU8.set(new Uint8Array(buffer, byteOffset, byteLength), pointer);
    releases.push(() => ort._free(pointer));
    return pointer;
  }
  const release = () => releases.splice(0).reverse().forEach((each) => each());
  const text = (/** @type {string} */ name) => copyIn(new TextEncoder().encode(`${name}\0`));
  const words = (/** @type {number[]} */ values) => copyIn(Uint32Array.from(values));
  /** @type {(pointer: number, count: number) => number[]} */
  const readWords = (pointer, count) => [...new Uint32Array(ort.HEAPU8.buffer, pointer, count)];

  /** @param {unknown} succeeded */
  function check(succeeded) {
    if (succeeded) return;
    const error = ort.stackAlloc(8);
    ort._OrtGetLastError(error, error + 4);
    throw new Error(`the network failed: ${ort.UTF8ToString(readWords(error, 2)[1]) || "out of memory"}`);
  }

  /** @param {Input} input */
  function writeTensor([, shape, data]) {
    const tensor = ort._OrtCreateTensor(FLOAT32, copyIn(data), data.byteLength, words(shape), shape.length, ON_CPU);
    check(tensor);
    releases.push(() => ort._OrtReleaseTensor(tensor));
    return tensor;
  }

  /** @param {number} tensor */
  function readTensor(tensor) {
    const fields = words([0, 0, 0, 0]);
    check(ort._OrtGetTensorData(tensor, fields, fields + 4, fields + 8, fields + 12) === 0);
    const [, values, sizes, rank] = readWords(fields, 4);
    releases.push(() => ort._OrtFree(sizes), () => ort._OrtReleaseTensor(tensor));
    const shape = readWords(sizes, rank);
    return { shape, data: new Float32Array(ort.HEAPU8.buffer, values, shape.reduce((a, b) => a * b)).slice() };
  }

  check(ort._OrtInit(1, LOG_ERRORS) === 0);
  const options = ort._OrtCreateSessionOptions(ALL_OPTIMISATIONS, false, false, 0, false, 0, 0, LOG_ERRORS, 0, 0);
  const session = ort._OrtCreateSession(copyIn(model), model.byteLength, options);
  check(session);
  release();

  return (outputs, inputs) => {
    try {
      const [names, tensors] = [words(inputs.map(([name]) => text(name))), words(inputs.map(writeTensor))];
      const [wanted, results] = [words(outputs.map(text)), words(outputs.map(() => 0))];
      check(ort._OrtRun(session, names, tensors, inputs.length, wanted, outputs.length, results, 0) === 0);
      return readWords(results, outputs.length).map(readTensor);
    } finally {
      release();
    }
  };
}
