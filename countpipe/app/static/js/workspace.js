import { collectionApi, pageOf } from "./api.js";
import { find, setText } from "./dom.js";
import { Editor } from "./editor.js";
import { OpenPhoto } from "./open-photo.js";
import { Outbox } from "./outbox.js";
import { setUpChecking } from "./panels/checking.js";
import { setUpLabels } from "./panels/labels.js";
import { setUpLearning } from "./panels/learning.js";
import { setUpObjects } from "./panels/objects.js";
import { PhotoList } from "./panels/photo-list.js";
import { setUpResults } from "./panels/results.js";
import { Session } from "./session.js";
import { setUpShortcuts } from "./shortcuts.js";
import { setUpControls } from "./stage/controls.js";
import { listenToCursorKeys } from "./stage/cursor.js";
import { listenToPointers } from "./stage/pointers.js";
import { Stage } from "./stage/stage.js";

/**
 * Open a collection. It happens once in a page's life: going to another loads the page again.
 * @param {string} name
 * @param {Welcome} welcome
 */
export async function openWorkspace(name, welcome) {
  const session = new Session(await collectionApi(name).state(0), welcome);
  const wanted = Number(location.hash.slice(1));
  if (new URLSearchParams(location.search).get("open") !== name) {
    history[find("#welcome").hidden ? "replaceState" : "pushState"](null, "", pageOf(name));
  }
  addEventListener("popstate", () => location.reload());
  document.title = `${name} · countpipe`;
  setText(find("#collection-name"), name);
  find("#collection-name").title = session.state.folder ?? "";
  find("#welcome").hidden = true;
  find("#workspace").hidden = false;

  const photo = new OpenPhoto(session);
  const editor = new Editor(photo, new Outbox(session.api, session.state.key));
  const [stage, list] = [new Stage(editor), new PhotoList(photo)];
  for (const setUp of [listenToPointers, listenToCursorKeys, setUpControls, setUpObjects, setUpLabels]) setUp(stage);
  setUpShortcuts(stage, list, setUpChecking(stage, list));
  setUpLearning(editor);
  setUpResults(session);
  for (const dialog of document.querySelectorAll("dialog")) {
    find("[data-close]", HTMLElement, dialog).onclick = () => dialog.close();
  }

  if (session.rows.has(wanted)) photo.open(wanted);
  session.changed();
  stage.canvas.focus();
  session.keepInStep();
  return session;
}
