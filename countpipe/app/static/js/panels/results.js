import { find, icon, make, setText, showText } from "../dom.js";
import { complain } from "../notices.js";
import { number, several, showStatus, span } from "../words.js";

/** @typedef {import("../session.js").Session} Session */

const MOST_ROWS = 300;
const DOWNLOADS = {
  "counts.csv": "Counts (CSV)",
  "totals.csv": "Totals (CSV)",
  "pictures.zip": "Marked-up pictures",
  "labels.json": "Labels (COCO)",
};

/** @param {Session} session */
export function setUpResults(session) {
  const [dialog, onlyChecked] = [find("#results", HTMLDialogElement), find("#only-checked", HTMLInputElement)];
  let [shownRevision, isFetching] = [0, false];

  function showDownloads() {
    const links = Object.entries(DOWNLOADS).map(([file, label], index) => {
      const href = session.api.url(`${file}?only_checked=${onlyChecked.checked}`);
      return make("a", { href, download: "", className: index ? "button" : "button primary" }, icon("download"), label);
    });
    find("#downloads").replaceChildren(...links);
  }

  async function render() {
    if (!dialog.open || isFetching || shownRevision === session.state.revision) return;
    [shownRevision, isFetching] = [session.state.revision, true];
    showText(find("#results-note"), caveats(session));
    showPhotos(session);
    await session.api.totals().then(showTotals, complain);
    isFetching = false;
  }

  find("#show-results").onclick = () => {
    dialog.showModal();
    session.refresh();
  };
  onlyChecked.onchange = showDownloads;
  showDownloads();
  setText(find("#dataset-path"), session.state.dataset);
  session.onChange(render);
}

/** @param {Session} session */
function caveats(session) {
  if (!session.objects.length) return "Nothing has been counted yet.";
  const [waiting, failed] = [session.numberWith("waiting"), session.numberWith("failed")];
  const unsure = session.byName.filter((row) => row.summary?.tallies.some((tally) => tally.reason)).length;
  return [
    waiting && `The totals leave out ${several(waiting, "photo")} still to be counted.`,
    failed && `The totals leave out ${several(failed, "photo")} that could not be counted.`,
    unsure && `Check the ${several(unsure, "photo")} that the model is unsure of before you trust the totals.`,
  ]
    .filter(Boolean)
    .join("\n");
}

/** @param {FolderTotal[]} totals */
function showTotals(totals) {
  const rows = totals.map((total) => [
    total.folder === "." ? "Top folder" : total.folder,
    total.object,
    total.photos ? make("strong", {}, number(total.count)) : "–",
    total.photos && !total.needs_review ? span(total) : "–",
    `${number(total.checked)} of ${number(total.photos + total.not_counted)}`,
  ]);
  fill("#totals", ["Folder", "Object", "Total", "Likely", "Checked"], rows);
}

/** @param {Session} session */
function showPhotos({ byName, objects }) {
  const rows = byName
    .slice(0, MOST_ROWS)
    .map(({ name, summary }) => [
      name,
      showStatus(make("span", { className: "badge" }), summary),
      ...objects.map(({ id }) => summary?.tallies.find((tally) => tally.object === id)?.count.toLocaleString() ?? "–"),
    ]);
  fill("#counts", ["Photo", "Status", ...objects.map(({ name }) => name)], rows);
  const more = byName.length - MOST_ROWS;
  showText(find("#counts-more"), more > 0 ? `The CSV also has the other ${several(more, "photo")}.` : "");
}

/**
 * The first two columns are words, and the rest are numbers.
 * @type {(selector: string, header: string[], rows: (Node | string)[][]) => void}
 */
function fill(selector, header, rows) {
  const table = find(selector, HTMLTableElement);
  /** @type {(tag: "th" | "td", cells: (Node | string)[]) => HTMLElement} */
  const line = (tag, cells) =>
    make("tr", {}, ...cells.map((cell, column) => make(tag, { className: column > 1 ? "number" : "" }, cell)));
  const body = make("tbody", {}, ...rows.map((cells) => line("td", cells)));
  table.replaceChildren(table.createCaption(), make("thead", {}, line("th", header)), body);
}
