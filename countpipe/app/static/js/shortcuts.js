import { find, make } from "./dom.js";
import { eagernessOf } from "./eagerness.js";
import { showDrawer } from "./panels/photo-list.js";
import { ZOOM_STEP } from "./stage/controls.js";

/** @typedef {{label: string, keys: Record<string, (() => void) | null>}} Shortcut The canvas handles those with null. */

/**
 * @param {import("./stage/stage.js").Stage} stage
 * @param {import("./panels/photo-list.js").PhotoList} list
 * @param {() => void} checkAndGoOn
 * @returns {Shortcut[]}
 */
function shortcutsFor(stage, list, checkAndGoOn) {
  const { editor, view } = stage;
  /** @type {(name: import("./stage/stage.js").ToolName) => () => void} */
  const pick = (name) => () => {
    stage.pick(name);
    stage.canvas.focus();
  };
  /** @type {(factor: number) => () => void} */
  const zoom = (factor) => () => view.zoom(factor, stage.cursor ?? view.middle);
  /** @type {(by: number) => () => void} */
  const eager = (by) => () => {
    if (!editor.active || editor.isChecked) return;
    const { level, most, changeTo } = eagernessOf(editor.active, editor.photo.state?.content ?? "");
    if (most) editor.commit({ layers: [changeTo(Math.max(0, level + by * Math.ceil(most / 100)))] });
  };
  const enter = () =>
    stage.sketch.corners
      ? stage.tool
          .actions?.()
          .find((one) => one.isPrimary)
          ?.run()
      : checkAndGoOn();
  const cancel = () => {
    stage.abandon();
    showDrawer(false);
  };
  return [
    { label: "Mark as checked, and go on", keys: { Enter: enter } },
    { label: "Previous, next photo", keys: { P: () => list.step(-1), N: () => list.step(1) } },
    {
      label: "Dots, example, sweep, region",
      keys: { D: pick("dots"), E: pick("example"), S: pick("sweep"), R: pick("region") },
    },
    { label: "Move the cursor", keys: { Arrows: null } },
    { label: "Click at the cursor", keys: { Space: null } },
    { label: "Drag from the cursor", keys: { "Shift+Arrows": null } },
    { label: "Undo, redo", keys: { "Ctrl+Z": () => editor.undo(), "Ctrl+Y": () => editor.redo() } },
    { label: "Fewer, more dots", keys: { "[": eager(-1), "]": eager(1) } },
    { label: "Zoom out, in", keys: { "-": zoom(1 / ZOOM_STEP), "+": zoom(ZOOM_STEP) } },
    { label: "Show the whole photo", keys: { 0: () => view.fit() } },
    { label: "Hide or show the dots", keys: { H: () => stage.toggleDots() } },
    { label: "Choose an object", keys: { "1–9": null } },
    { label: "Cancel", keys: { Escape: cancel } },
    { label: "This help", keys: { "?": () => find("#help", HTMLDialogElement).showModal() } },
  ];
}

/** @param {KeyboardEvent} event */
function nameOf(event) {
  const key = event.key.length === 1 ? event.key.toUpperCase().replace("=", "+") : event.key;
  if (event.getModifierState("AltGraph")) return key; // Many layouts type brackets with it.
  if (!event.ctrlKey && !event.metaKey) return event.altKey ? "" : key;
  return event.shiftKey && key === "Z" ? "Ctrl+Y" : `Ctrl+${key}`;
}

/** @type {(...parts: Parameters<typeof shortcutsFor>) => void} */
export function setUpShortcuts(stage, list, checkAndGoOn) {
  const shortcuts = shortcutsFor(stage, list, checkAndGoOn);
  const actions = new Map(shortcuts.flatMap(({ keys }) => Object.entries(keys)));
  for (const { label, keys } of shortcuts) {
    const caps = Object.keys(keys).map((key) => make("kbd", {}, key));
    find("#shortcuts").append(make("dt", {}, label), make("dd", {}, ...caps));
  }
  find("#show-help").onclick = () => actions.get("?")?.();

  addEventListener("keydown", (event) => {
    const [name, target] = [nameOf(event), /** @type {Element} */ (event.target)];
    const isTyping = target.matches("input:not([type=range]), select") && name !== "Escape";
    const isPressing = name === "Enter" && (event.repeat || target.matches("button, a"));
    if (isTyping || isPressing || document.querySelector("dialog[open]")) return;
    const layer = /^[1-9]$/.test(name) && stage.editor.layers[Number(name) - 1];
    const action = layer ? () => stage.editor.activate(layer.object.id) : actions.get(name);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
