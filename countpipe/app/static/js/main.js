import { createCollection, getWelcome, pageOf } from "./api.js";
import { find, icon, make, setText, showText } from "./dom.js";
import { complain, explain, notify } from "./notices.js";
import { listenForFiles, sendFiles } from "./uploads.js";
import { several } from "./words.js";
import { openWorkspace } from "./workspace.js";

/** @type {import("./session.js").Session | null} */
let session = null;

/** @param {Welcome} welcome */
function showWelcome(welcome) {
  setText(find("#upload-limit"), String(welcome.max_upload_bytes / 1e6));
  const items = welcome.collections.map(({ name, photos }) => {
    const size = make("span", { className: "soft" }, several(photos, "photo"));
    return make("li", {}, make("a", { className: "button", href: pageOf(name) }, icon("photo"), name, size));
  });
  find("#recent-list").replaceChildren(...items);
  find("#recent").hidden = !items.length;
  find("#welcome").hidden = false;

  const button = find("#try-sample", HTMLButtonElement);
  button.onclick = async () => {
    button.disabled = true;
    try {
      session = await openWorkspace((await createCollection({ sample: true })).name, welcome);
      notify("Three beans are boxed as examples. If a grey stone gets a dot, click the dot to remove it.", {
        seconds: 12,
      });
    } catch (error) {
      complain(error);
    }
    button.disabled = false;
  };
}

/** @type {(welcome: Welcome, uploads: import("./uploads.js").Upload[]) => Promise<void>} */
async function receive(welcome, uploads) {
  // One dropped folder gives a new collection its name.
  const folder = `${uploads[0].path.split("/")[0]}/`;
  const isOneFolder = !session && uploads.every(({ path }) => path.startsWith(folder));
  session ??= await openWorkspace((await createCollection(isOneFolder ? { name: folder } : {})).name, welcome);
  const inside = uploads.map(({ path, file }) => ({ path: path.slice(isOneFolder ? folder.length : 0), file }));
  await sendFiles(session.api, inside, welcome.max_upload_bytes);
  await session.refresh();
}

async function start() {
  const [welcome, query] = [await getWelcome(), new URLSearchParams(location.search)];
  const name = query.has("start") ? null : (query.get("open") ?? welcome.given);
  listenForFiles(welcome, (uploads) => receive(welcome, uploads));
  try {
    session = name ? await openWorkspace(name, welcome) : null;
  } finally {
    if (!session) showWelcome(welcome);
  }
}

start().catch((error) => {
  find("#welcome").hidden = false;
  showText(find("#welcome-problem"), explain(error));
});
