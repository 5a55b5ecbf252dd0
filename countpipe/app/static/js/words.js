/** @param {number} value */
export const number = (value) => value.toLocaleString();

/**
 * @param {number} count
 * @param {string} noun
 */
export const several = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {{low: number, high: number}} range */
export const span = ({ low, high }) => (low === high ? number(low) : `${number(low)}–${number(high)}`);

/**
 * The server's messages are phrases. One that starts with a file's name keeps its spelling.
 * @param {string} phrase
 */
export function sentence(phrase) {
  const started = /^[a-z]+ /.test(phrase) ? phrase[0].toUpperCase() + phrase.slice(1) : phrase;
  return /[.!?]$/.test(started) ? started : `${started}.`;
}

const STATUS_WORDS = {
  waiting: "Not counted yet",
  counted: "Counted",
  unsure: "Needs review",
  edited: "Edited",
  checked: "✓ Checked",
  failed: "Failed",
};

/**
 * @param {HTMLElement} badge
 * @param {Summary | null} summary
 */
export function showStatus(badge, summary) {
  const isUnsure = summary?.status === "counted" && summary.tallies.some((tally) => tally.reason);
  const status = isUnsure ? "unsure" : (summary?.status ?? "waiting");
  badge.dataset.status = status;
  badge.textContent = STATUS_WORDS[status];
  return badge;
}

/**
 * A photo's folder and its file's name. The file's name goes first where room is short.
 * @param {string} path
 */
export const splitPath = (path) => [path.slice(0, Math.max(0, path.lastIndexOf("/"))), path.split("/").pop() ?? ""];
