// @ts-check
// Builds dist/, which holds all that the package needs: our code, the model, Pyodide, NumPy and ONNX Runtime.

import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, readFileSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { loadPyodide } from "pyodide";

process.chdir(fileURLToPath(new URL(".", import.meta.url)));
const MODEL = "../src/musicality/models/default.onnx";
const COPIES = {
  "model.onnx": MODEL,
  "onnxruntime.wasm": "node_modules/onnxruntime-web/dist/ort-wasm-simd-threaded.wasm",
  "pyodide.asm.wasm": "node_modules/pyodide/pyodide.asm.wasm",
  "types.d.ts": "src/types.d.ts",
  "LICENSE": "../LICENSE",
  "NOTICE.md": "NOTICE.md",
};

/** Fetch the wheels for Pyodide's platform with pip, unless build/ has them. Returns their paths. */
function fetchWheels() {
  const [wanted, folder] = [readFileSync("python/requirements.txt", "utf8"), "build/wheels"];
  const receipt = join(folder, "requirements.txt");
  if (!existsSync(receipt) || readFileSync(receipt, "utf8") !== wanted) {
    rmSync(folder, { recursive: true, force: true });
    const target = "--platform pyemscripten_2026_0_wasm32 --python-version 3.14 --only-binary :all:";
    const command = `-m pip download --quiet --no-deps ${target} -r python/requirements.txt -d ${folder}`;
    execFileSync(process.platform === "win32" ? "py" : "python3", command.split(" "), { stdio: ["ignore", 2, 2] });
    writeFileSync(receipt, wanted);
  }
  return readdirSync(folder).filter((name) => name.endsWith(".whl")).map((name) => join(folder, name));
}

/** Bytecode suits one version of Python, so Pyodide compiles its own. */
async function packPython() {
  const pyodide = await loadPyodide({ env: { PYTHONDONTWRITEBYTECODE: "1" } });
  pyodide.mountNodeFS("/clone", resolve(".."));
  for (const wheel of fetchWheels()) pyodide.unpackArchive(new Uint8Array(readFileSync(wheel)), "zip", { extractDir: "/wheels" });
  pyodide.runPython(`
    import sys
    sys.path += ["/wheels", "/clone/src", "/clone/web/python"]
    import archives
    archives.write_archives("/lib/python314.zip", sys.path[-3:], "/clone/web/dist")
  `);
}

/** The model's settings, which ONNX Runtime's web build cannot read. They are the file's last field. */
function modelMetadata() {
  const model = readFileSync(MODEL);
  return JSON.parse(model.subarray(model.lastIndexOf('{"version"')).toString());
}

async function bundle() {
  const sizes = Object.fromEntries(readdirSync("dist").map((name) => [name, statSync(join("dist", name)).size]));
  const { info } = JSON.parse(readFileSync("node_modules/pyodide/pyodide-lock.json", "utf8"));
  const define = { BUILD: JSON.stringify({ sizes, metadata: modelMetadata(), lock: { info, packages: {} } }) };
  /** @type {import("esbuild").BuildOptions} */
  const options = { bundle: true, format: "esm", outdir: "dist", external: ["node:*", "module", "worker_threads"] };
  await build({ ...options, entryPoints: ["src/index.js", "src/node.js"] });
  // Pyodide imports "ws" for sockets, which we never open.
  await build({ ...options, entryPoints: ["src/worker.js"], define, alias: { ws: "node:net" }, minify: true, logLevel: "error" });
}

rmSync("dist", { recursive: true, force: true });
mkdirSync("dist");
for (const [name, source] of Object.entries(COPIES)) copyFileSync(source, join("dist", name));
await packPython();
await bundle();
