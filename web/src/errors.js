// @ts-check
export class MusicalityError extends Error {
  name = "MusicalityError";

  /** @param {string} message @param {import("./types.js").MusicalityError["code"]} code */
  constructor(message, code = "input") {
    super(message);
    this.code = code;
  }
}
