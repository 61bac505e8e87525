// New songs: chosen, dropped or recorded.

import { requestJson, songLink } from "../api.js";
import { byId, element } from "../dom.js";
import { currentListing, refreshList } from "./list.js";
import { record } from "./recorder.js";

export function acceptNewSongs() {
  byId("add").onclick = () => byId("files").click();
  byId("files").onchange = ({ target }) => {
    addFiles([...target.files]);
    target.value = "";
  };
  byId("record").onclick = () => record(async (file) => {
    location.hash = songLink(await upload(file));
  });
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    byId("drop").hidden = false;
  });
  addEventListener("dragleave", (event) => {
    if (!event.relatedTarget) byId("drop").hidden = true;
  });
  addEventListener("drop", (event) => {
    byId("drop").hidden = true;
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    location.hash = "";
    addFiles([...event.dataTransfer.files]);
  });
}

async function upload(file) {
  // Checked here too, because browsers hide an answer that comes while they are still sending.
  const { uploadMegabytes } = await currentListing();
  if (file.size > uploadMegabytes * 2 ** 20) {
    throw new Error(`${file.name}: larger than the limit of ${uploadMegabytes} MB`);
  }
  const { key } = await requestJson(`?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file });
  return key;
}

async function addFiles(files) {
  for (const failure of byId("uploads").querySelectorAll(".bad")) failure.remove();
  for (const file of files) {
    const line = element("li", {}, `Adding ${file.name}…`);
    byId("uploads").append(line);
    try {
      const key = await upload(file);
      line.remove();
      if (files.length === 1 && !byId("list").hidden) location.hash = songLink(key);
    } catch (error) {
      const named = error.message.includes(":") ? error.message : `${file.name}: ${error.message}`;
      Object.assign(line, { className: "bad", textContent: `Not added. ${named}` });
    }
  }
  await refreshList(true);
}
