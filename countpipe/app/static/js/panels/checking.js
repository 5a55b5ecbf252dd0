import { find, setText } from "../dom.js";
import { notify } from "../notices.js";
import { showStatus, splitPath } from "../words.js";

/**
 * The photo's name and status, whether it is saved, and the button that marks it as checked.
 * @param {import("../stage/stage.js").Stage} stage
 * @param {import("./photo-list.js").PhotoList} list
 * @returns {() => void} What Enter does: check it if need be, and go on.
 */
export function setUpChecking(stage, list) {
  const { editor } = stage;
  const { photo, outbox, session } = editor;
  const button = find("#check", HTMLButtonElement);
  const canCheck = () => stage.isReady && editor.layers.length > 0 && !editor.layers.some((layer) => layer.isWaiting);

  function checkAndGoOn() {
    const { state } = photo;
    if (!state || !canCheck()) return;
    const wasChecked = editor.isChecked;
    if (!wasChecked && !editor.setChecked(true)) return;
    const next = list.nextToCheck([
      state.id,
      ...outbox.entries.flatMap((one) => (one.edit.checked ? [one.photo] : [])),
    ]);
    if (next) photo.open(next.id);
    if (stage.toolName !== "dots") stage.pick("dots");
    stage.canvas.focus();
    const undo = () => {
      outbox.add(state, { checked: false });
      photo.open(state.id);
    };
    if (!next)
      notify("That was the last one to check.", {
        action: { label: "See the results", run: () => find("#show-results").click() },
      });
    else if (!wasChecked) notify(`Checked ${state.name}`, { action: { label: "Undo", run: undo }, seconds: 3 });
  }
  button.onclick = () => (editor.isChecked ? editor.setChecked(false) : checkAndGoOn());

  outbox.onSaved = (state, edit) => {
    photo.take(state);
    if (edit.checked && state.summary.status !== "checked") {
      const action = { label: "Open it", run: () => photo.open(state.id) };
      notify(`${state.name} was changed in another tab, so it is not marked as checked.`, { action, isBad: true });
    }
  };

  function render() {
    const row = session.rows.get(photo.id ?? 0);
    Object.assign(find("#photo-name"), { title: row?.name ?? "" });
    setText(find("#photo-name"), splitPath(row?.name ?? "No photo")[1]);
    showStatus(find("#photo-status"), row?.summary ?? null).hidden = !row;
    button.disabled = !canCheck();
    button.classList.toggle("is-checked", editor.isChecked);
    setText(find("#check-label"), editor.isChecked ? "Checked · Reopen" : "Mark as checked");
    const unsaved = outbox.entries.length;
    setText(find("#save-state"), !unsaved ? "Saved" : outbox.trouble ? "Not saved yet" : "Saving…");
    find("#save-state").classList.toggle("bad", Boolean(outbox.trouble));
  }
  stage.onChange(render);
  session.onChange(render);
  return checkAndGoOn;
}
