import { ApiError } from "./api.js";
import { find } from "./dom.js";
import { complain, explain, notify } from "./notices.js";
import { number, several } from "./words.js";

/** @typedef {{path: string, file: File}} Upload */

/**
 * Take files from the choosers, and from anything dropped on the page.
 * @param {Welcome} welcome
 * @param {(uploads: Upload[]) => Promise<void>} receive
 */
export function listenForFiles(welcome, receive) {
  /** @param {Upload[]} found */
  function offer(found) {
    const uploads = found.filter(({ path }) => {
      const isHidden = path.split("/").some((part) => /^(\.|__MACOSX$|countpipe-data$)/.test(part));
      return !isHidden && welcome.upload_suffixes.some((suffix) => path.toLowerCase().endsWith(suffix));
    });
    if (uploads.length) receive(uploads).catch(complain);
    else notify("There were no photos in that.", { isBad: true });
  }

  for (const kind of ["photos", "folder"]) {
    const input = find(`#choose-${kind}`, HTMLInputElement);
    if (kind === "photos") input.accept = ["image/*", ...welcome.upload_suffixes].join();
    input.onchange = () => {
      offer([...(input.files ?? [])].map((file) => ({ path: file.webkitRelativePath || file.name, file })));
      input.value = "";
    };
    for (const button of document.querySelectorAll(`[data-choose=${kind}]`)) {
      button.addEventListener("click", () => input.click());
    }
  }

  const cover = find("#drop-cover");
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    cover.hidden = false;
  });
  addEventListener("dragleave", (event) => {
    cover.hidden = !event.relatedTarget;
  });
  addEventListener("drop", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    cover.hidden = true;
    Promise.all([...event.dataTransfer.items].map(dropped)).then((found) => offer(found.flat()), complain);
  });
}

/** @type {(item: DataTransferItem) => Upload[] | Promise<Upload[]>} */
function dropped(item) {
  const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
  if (entry?.isDirectory) return filesUnder(entry);
  return file ? [{ path: file.name, file }] : [];
}

/** @type {(entry: FileSystemEntry) => Promise<Upload[]>} */
async function filesUnder(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) =>
      /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject),
    );
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const found = [];
  for (;;) {
    /** @type {FileSystemEntry[]} A hundred at a time, and then none. */
    const entries = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!entries.length) return found.flat();
    found.push(...(await Promise.all(entries.map(filesUnder))));
  }
}

/**
 * A file that is refused costs only itself.
 * @param {import("./api.js").CollectionApi} api
 * @param {Upload[]} uploads
 * @param {number} limit In bytes.
 */
export async function sendFiles(api, uploads, limit) {
  const problems = [];
  let listedAt = 0;
  for (const [index, { path, file }] of uploads.entries()) {
    notify(`Adding ${number(index + 1)} of ${several(uploads.length, "file")}…`, { seconds: 600 });
    try {
      if (file.size > limit) throw new Error(`it is over the limit of ${limit / 1e6} MB`);
      await api.upload(path, file);
      if (Date.now() - listedAt > 2000) listedAt = await api.rescan().then(Date.now);
    } catch (error) {
      if (error instanceof ApiError && !error.status) throw error;
      problems.push(`${path}: ${explain(error)}`);
    }
  }
  await api.rescan();
  const added = `Added ${several(uploads.length - problems.length, "file")}.`;
  const refused = [`${added} ${number(problems.length)} could not be added:`, ...problems.slice(0, 5)].join("\n");
  notify(problems.length ? refused : added, { isBad: problems.length > 0, seconds: problems.length ? 20 : 2 });
}
