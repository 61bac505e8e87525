/** What build.js writes into the worker. */
declare const BUILD: {
  /** The bytes in each file of dist/. */
  sizes: Record<string, number>;
  /** The model's settings. */
  metadata: object;
  /** Pyodide's lock file, with no packages, so that it fetches none. */
  lock: import("pyodide").Lockfile;
};
