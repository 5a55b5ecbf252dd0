import { find, showText } from "../dom.js";
import { explain, notify } from "../notices.js";
import { several } from "../words.js";
import { showDrawer } from "./photo-list.js";

/**
 * Opening the labels that the folder already has.
 * @param {import("../stage/stage.js").Stage} stage
 */
export function setUpLabels(stage) {
  const { session } = stage.editor;
  const [dialog, button] = [find("#labels", HTMLDialogElement), find("#open-labels", HTMLButtonElement)];
  session.onChange(() => {
    find("#show-labels").hidden = !session.state.has_label_files;
  });
  find("#show-labels").onclick = () => {
    showDrawer(false);
    showText(find("#labels-problem"), null);
    dialog.showModal();
  };
  button.onclick = async () => {
    Object.assign(button, { disabled: true, textContent: "Reading…" });
    try {
      const { checked } = find("#labels-checked", HTMLInputElement);
      const { photos, dots, kept, left_out: leftOut } = await session.api.openLabels({ checked });
      await session.refresh();
      dialog.close();
      stage.pick("dots");
      const spared = kept ? ` Your own dots were kept in ${several(kept, "photo")}.` : "";
      const missed = leftOut.length ? `\nLeft out: ${leftOut.join("; ")}.` : "";
      notify(`Opened ${several(dots, "dot")} in ${several(photos, "photo")}.${spared}${missed}`, { seconds: 10 });
    } catch (error) {
      showText(find("#labels-problem"), explain(error));
    }
    Object.assign(button, { disabled: false, textContent: "Open the labels" });
  };
}
