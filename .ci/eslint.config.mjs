import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["web/build", "web/dist", "web/site"] },
  js.configs.recommended,
  {
    languageOptions: { globals: { ...globals.browser, ...globals.audioWorklet } },
    // Naming a key before `...rest` is how an object is copied without it.
    rules: { "no-unused-vars": ["error", { ignoreRestSiblings: true }] },
  },
  {
    // tsc checks the names here, and knows those of Node and of workers.
    files: ["web/**"],
    rules: { "no-undef": "off" },
  },
  {
    // The report's scripts are joined into one, so each uses names from the others.
    files: ["src/musicality/evaluation/static/*.js"],
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
    languageOptions: { sourceType: "script" },
  },
];
