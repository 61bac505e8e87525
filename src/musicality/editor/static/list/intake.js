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
    // The browser lets go of the dropped items as soon as this handler returns.
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    addDropped(items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()]));
  });
}

async function addDropped(items) {
  const { suffixes = [] } = await currentListing();
  const isSong = ({ name }) => !name.startsWith(".") && suffixes.some((suffix) => name.toLowerCase().endsWith(suffix));
  const [files, problems] = [[], []];
  for (const [entry, file] of items) {
    try {
      const found = entry?.isDirectory ? await filesUnder(entry, isSong) : [file];
      if (!found.length) problems.push(`${entry.name}: this folder has no audio files`);
      files.push(...found);
    } catch (error) {
      problems.push(`${entry.name}: ${error.message}`);
    }
  }
  await addFiles(files, problems);
}

async function filesUnder(folder, isWanted) {
  const reader = folder.createReader();
  const nextEntries = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  const files = [];
  for (let entries = await nextEntries(); entries.length; entries = await nextEntries()) {
    for (const entry of entries) {
      if (entry.isDirectory) files.push(...entry.name.startsWith(".") ? [] : await filesUnder(entry, isWanted));
      else if (isWanted(entry)) files.push(await new Promise((resolve, reject) => entry.file(resolve, reject)));
    }
  }
  return files;
}

function showFailure(message) {
  const close = element("button", { className: "quiet", ariaLabel: "Close this message", onclick: () => line.remove() }, "×");
  const line = element("li", { className: "bad" }, element("span", {}, `Not added. ${message}`), close);
  byId("uploads").append(line);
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

async function addFiles(files, problems = []) {
  for (const failure of byId("uploads").querySelectorAll(".bad")) failure.remove();
  problems.forEach(showFailure);
  for (const file of files) {
    const line = element("li", {}, `Adding ${file.name}…`);
    byId("uploads").prepend(line);
    try {
      const key = await upload(file);
      line.remove();
      if (files.length === 1 && !problems.length && !byId("list").hidden) location.hash = songLink(key);
    } catch (error) {
      line.remove();
      showFailure(error.message.includes(":") ? error.message : `${file.name}: ${error.message}`);
    }
  }
  await refreshList(true);
}
