// The annotator's name, the artist, tags and notes.

import { changeSetting, settings } from "../storage.js";

const fields = () => document.querySelectorAll("[data-detail]");

export function showDetails({ details }) {
  for (const field of fields()) field.value = [details[field.dataset.detail]].flat().join(", ");
}

export function bindDetails(annotation) {
  showDetails(annotation);
  for (const field of fields()) {
    const name = field.dataset.detail;
    const isList = name === "tags";
    field.oninput = () => {
      const tags = field.value.split(",").map((tag) => tag.trim()).filter(Boolean);
      annotation.describe({ [name]: isList ? tags : field.value });
      if (name === "annotator") changeSetting(name, field.value);
    };
    field.addEventListener("keydown", ({ key }) => {
      if (key === "Escape" || (key === "Enter" && field.matches("input"))) field.blur();
    });
  }
  // Whoever checks a song signs it, with the name that was last typed in this browser.
  let signed = annotation.state === "checked";
  annotation.addEventListener("change", () => {
    if (signed || annotation.state !== "checked") return;
    signed = true;
    if (annotation.details.annotator || !settings.annotator) return;
    document.querySelector("[data-detail=annotator]").value = settings.annotator;
    annotation.describe({ annotator: settings.annotator });
  });
}
