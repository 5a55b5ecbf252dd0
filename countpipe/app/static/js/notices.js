import { find, make } from "./dom.js";
import { sentence } from "./words.js";

/**
 * Show a line for a few seconds, in place of the last one.
 * @param {string} text
 * @param {{action?: Action, isBad?: boolean, seconds?: number}} [options]
 */
export function notify(text, { action, isBad = false, seconds = isBad ? 12 : 5 } = {}) {
  const notice = make("div", { className: isBad ? "bad" : "" }, text);
  if (action) {
    const onclick = () => {
      notice.remove();
      action.run();
    };
    notice.append(make("button", { type: "button", className: "link", onclick }, action.label));
  }
  find("#notices").replaceChildren(notice);
  setTimeout(() => notice.remove(), seconds * 1000);
}

/** @param {unknown} error */
export const explain = (error) => sentence(error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export const complain = (error) => notify(explain(error), { isBad: true });
