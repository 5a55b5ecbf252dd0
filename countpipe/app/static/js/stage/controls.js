/** What surrounds the canvas: the tools above it, the hint below it, and any message over it. */

import { actionButton, find, icon, make, rebuild } from "../dom.js";
import { sentence } from "../words.js";

/** @typedef {import("./stage.js").Stage} Stage */
/** @typedef {{text: string, sign: string, isCentral?: boolean, action?: Action}} Message */

export const ZOOM_STEP = 1.5;
const SLOW_MS = 6000;

/** @param {Stage} stage */
export function setUpControls(stage) {
  const { editor, view } = stage;
  const toolButtons = [...document.querySelectorAll("button")].filter((button) => button.dataset.tool);
  for (const button of toolButtons) {
    button.onclick = () => {
      stage.pick(/** @type {import("./stage.js").ToolName} */ (button.dataset.tool));
      stage.canvas.focus();
    };
  }
  const [undo, redo, hide] = ["#undo", "#redo", "#hide-dots"].map((id) => find(id, HTMLButtonElement));
  undo.onclick = () => editor.undo();
  redo.onclick = () => editor.redo();
  hide.onclick = () => stage.toggleDots();
  find("#zoom-in").onclick = () => view.zoom(ZOOM_STEP);
  find("#zoom-out").onclick = () => view.zoom(1 / ZOOM_STEP);
  find("#zoom-fit").onclick = () => view.fit();

  let busySince = 0;
  function render() {
    for (const button of toolButtons) button.ariaPressed = String(button.dataset.tool === stage.toolName);
    hide.ariaPressed = String(stage.hidesDots);
    undo.disabled = !editor.history.undo.length;
    redo.disabled = !editor.history.redo.length;
    stage.canvas.style.cursor = stage.hidesDots ? "grab" : "crosshair";
    showHint(stage);
    busySince = editor.photo.isAwaitingCount ? busySince || Date.now() : 0;
    showMessage(messageFor(stage, busySince > 0 && Date.now() - busySince > SLOW_MS));
  }
  stage.onChange(render);
  editor.session.onChange(render);
}

/** @param {Stage} stage */
function showHint({ tool, isReady, hidesDots }) {
  const text = hidesDots ? "The dots are hidden." : isReady ? tool.hint() : "";
  const actions = (isReady && !hidesDots && tool.actions?.()) || [];
  rebuild(find("#hint"), [text, actions], () => [make("span", {}, text), ...actions.map(actionButton)]);
}

/** @type {(stage: Stage, isSlow: boolean) => Message | null} */
function messageFor({ editor, picture, isReady }, isSlow) {
  const { session, photo, outbox } = editor;
  const action = { label: "Try again", run: () => session.request(session.api.retry) };
  const trouble = outbox.trouble ?? session.trouble;
  if (trouble)
    return { sign: "warning", text: `${trouble} Your edits are kept in this browser until it can save them.` };
  if (!session.rows.size) {
    const choose = { label: "Choose photos", run: () => find("#choose-photos").click(), isPrimary: true };
    return { sign: "photo", text: "There are no photos here yet.", isCentral: true, action: choose };
  }
  const failure = photo.error ?? photo.state?.summary.error;
  if (failure) return { sign: "warning", text: sentence(failure), isCentral: !isReady, action };
  if (picture?.hasFailed) return { sign: "warning", text: "This photo could not be shown.", isCentral: true };
  if (session.state.problem) return { sign: "warning", text: sentence(session.state.problem), action };
  if (!isReady) return { sign: "busy", text: "Opening…", isCentral: true };
  if (!editor.layers.some((layer) => layer.isWaiting)) return null;
  return { sign: "busy", text: isSlow ? "Still counting. The very first count also downloads a model." : "Counting…" };
}

/** @param {Message | null} message */
function showMessage(message) {
  const element = find("#stage-message");
  element.hidden = !message;
  element.classList.toggle("central", Boolean(message?.isCentral));
  element.classList.toggle("busy", message?.sign === "busy");
  rebuild(element, message, () => {
    if (!message) return [];
    const sign = message.sign === "busy" ? make("span", { className: "spinner" }) : icon(message.sign);
    return [sign, make("span", {}, message.text), ...(message.action ? [actionButton(message.action)] : [])];
  });
}
