import { find, make, rebuild, showText } from "../dom.js";
import { number, several, showStatus, splitPath } from "../words.js";
import { Thumbnails } from "./thumbnails.js";

const ROW_HEIGHT = 60;
const SPARE_ROWS = 4;

/** The list of photos. Only the rows in sight exist, so ten thousand cost no more than ten. */
export class PhotoList {
  #scroller = find("#list-scroller");
  #list = find("#list");
  #order = find("#list-order", HTMLSelectElement);
  /** @type {Map<number, HTMLLIElement>} */
  #items = new Map();
  /** @type {PhotoRow[]} In the order shown. */
  #rows = [];
  /** @type {number | null} */
  #revealed = null;

  /** @param {import("../open-photo.js").OpenPhoto} photo */
  constructor(photo) {
    this.photo = photo;
    this.session = photo.session;
    this.thumbnails = new Thumbnails(this.session.api);
    for (const source of [photo, this.session]) source.onChange(() => this.#render());
    this.#order.onchange = () => this.#render();
    this.#scroller.onscroll = () => this.#showRows();
    new ResizeObserver(() => this.#showRows()).observe(this.#scroller);
    find("#show-list").onclick = () => showDrawer(true);
    find("#list-backdrop").onclick = () => showDrawer(false);
    find("#previous").onclick = () => this.step(-1);
    find("#next").onclick = () => this.step(1);
  }

  get #ordered() {
    return this.#order.value === "name" ? this.session.byName : this.session.byDoubt;
  }

  get #place() {
    return this.#rows.findIndex((row) => row.id === this.photo.id);
  }

  /** @param {1 | -1} by */
  step(by) {
    const row = this.#rows.at((this.#place + by) % this.#rows.length);
    if (row) this.photo.open(row.id);
  }

  /** @param {number[]} skipped Photos whose checks are still on their way. */
  nextToCheck(skipped) {
    const start = this.#order.value === "name" ? this.#place : 0;
    const rows = [...this.#ordered.slice(start), ...this.#ordered.slice(0, start)];
    return rows.find(
      ({ id, summary }) => !skipped.includes(id) && !["checked", "failed"].includes(summary?.status ?? ""),
    );
  }

  #render() {
    // Rows keep their places under the mouse, so that a click lands on the one that it was aimed at.
    const isPointedAt = matchMedia("(hover: hover)").matches && this.#scroller.matches(":hover");
    if (!isPointedAt || this.#rows.length !== this.session.rows.size) this.#rows = this.#ordered;
    this.#list.style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    if (this.#revealed !== this.photo.id) this.#reveal();
    this.#showRows();
    showProgress(this.session);
  }

  #reveal() {
    const [top, { scrollTop, clientHeight }] = [this.#place * ROW_HEIGHT, this.#scroller];
    this.#scroller.scrollTop = Math.min(top, Math.max(scrollTop, top + ROW_HEIGHT - clientHeight));
    this.#revealed = this.photo.id;
  }

  #showRows() {
    const first = Math.max(0, Math.floor(this.#scroller.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const rows = this.#rows.slice(first, first + Math.ceil(this.#scroller.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS);
    const items = new Map(rows.map((row, index) => [row.id, this.#item(row, first + index)]));
    for (const [id, item] of this.#items) if (!items.has(id)) item.remove();
    for (const [index, item] of [...items.values()].entries()) {
      if (this.#list.children[index] !== item) this.#list.insertBefore(item, this.#list.children[index] ?? null);
    }
    this.#items = items;
    this.thumbnails.loadVisible();
  }

  /** @type {(row: PhotoRow, place: number) => HTMLLIElement} */
  #item(row, place) {
    const onclick = () => {
      this.photo.open(row.id);
      showDrawer(false);
      find("#canvas").focus();
    };
    const item =
      this.#items.get(row.id) ?? make("li", {}, make("button", { type: "button", title: row.name, onclick }));
    const button = find("button", HTMLButtonElement, item);
    item.style.top = `${place * ROW_HEIGHT}px`;
    button.ariaCurrent = String(row.id === this.photo.id);
    rebuild(button, [row.stamp, row.summary], () => {
      const status = showStatus(make("span", { className: "badge" }), row.summary);
      const [folder, file] = splitPath(row.name);
      const note = make("span", { className: "badge" }, status, folder && ` · ${folder}`);
      const tallies = row.summary?.tallies ?? [];
      const total = tallies.length ? number(tallies.reduce((sum, { count }) => sum + count, 0)) : "";
      return [
        this.thumbnails.of(row),
        make("span", { className: "row-text" }, make("span", {}, file), note),
        make("span", { className: "row-count" }, total),
      ];
    });
    return item;
  }
}

/** @param {boolean} isOpen */
export function showDrawer(isOpen) {
  find("#workspace").classList.toggle("list-is-open", isOpen);
  if (isOpen) find("#list-order").focus();
}

/** @param {import("../session.js").Session} session */
function showProgress(session) {
  const [{ waiting, problem, skipped_links: links }, total] = [session.state, session.rows.size];
  const [checked, isCounting] = [session.numberWith("checked"), waiting > 0 && !problem];
  const note = isCounting ? `${number(waiting)} to count` : `${number(checked)} checked`;
  rebuild(find("#list-summary"), [total, note], () => [
    several(total, "photo"),
    make("span", { className: "soft" }, ` · ${note}`),
  ]);
  const className = isCounting ? "" : "of-checked";
  Object.assign(find("#list-progress"), { max: total || 1, value: isCounting ? total - waiting : checked, className });
  showText(find("#skipped-links"), links ? `Left out: ${several(links, "link")} to outside the folder.` : "");
}
