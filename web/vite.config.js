// @ts-check
// Builds the practice page into site/, from the package in dist/.

import { createHash } from "node:crypto";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

const here = (/** @type {string} */ path) => fileURLToPath(new URL(path, import.meta.url));

/** Write the service worker, with each file's size and a version that changes when any file does. */
function writeServiceWorker() {
  const [site, hash] = [here("site"), createHash("sha256")];
  writeFileSync(join(site, "NOTICE.txt"), readFileSync(here("NOTICE.md")));
  const files = readdirSync(site, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile()).map((entry) => {
    const path = join(entry.parentPath, entry.name);
    const content = readFileSync(path);
    hash.update(content);
    return [relative(site, path).replaceAll("\\", "/"), content.length];
  });
  const listing = JSON.stringify({ version: hash.digest("hex").slice(0, 12), sizes: Object.fromEntries(files) });
  writeFileSync(join(site, "service-worker.js"), `const SITE = ${listing};\n${readFileSync(here("page/service-worker.js"))}`);
}

export default defineConfig({
  root: here("page"),
  base: "./",
  resolve: {
    alias: {
      musicality: here("dist/index.js"),
      "#editor": here("../src/musicality/editor/static"),
      "#playback": here("../src/musicality/playback"),
    },
  },
  build: { outDir: here("site"), emptyOutDir: true, reportCompressedSize: false },
  worker: { format: "es" },
  plugins: [{ name: "service-worker", writeBundle: writeServiceWorker }],
});
