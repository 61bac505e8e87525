// The annotator's name, the artist, tags and notes.

import { changeSetting, settings } from "../storage.js";

export function bindDetails(annotation) {
  for (const field of document.querySelectorAll("[data-detail]")) {
    const name = field.dataset.detail;
    const isList = name === "tags";
    field.value = isList ? annotation.details.tags.join(", ") : annotation.details[name];
    field.oninput = () => {
      const tags = field.value.split(",").map((tag) => tag.trim()).filter(Boolean);
      annotation.describe({ [name]: isList ? tags : field.value });
      if (name === "annotator") changeSetting(name, field.value);
    };
    field.onkeydown = ({ key }) => (key === "Escape" || (key === "Enter" && field.matches("input"))) && field.blur();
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
