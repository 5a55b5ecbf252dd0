import { make } from "../dom.js";

const KEPT = 500;

/** Thumbnails load one at a time, and only while in sight, so that scrolling never holds up a count or a save. */
export class Thumbnails {
  /** @type {Map<string, HTMLElement>} By address. */
  #frames = new Map();
  /** @type {WeakSet<HTMLElement>} */
  #tried = new WeakSet();
  #isLoading = false;

  /** @param {import("../api.js").CollectionApi} api */
  constructor(api) {
    this.api = api;
  }

  /** @param {PhotoRow} row */
  of({ id, stamp }) {
    const url = this.api.url(`photos/${id}/thumbnail?stamp=${stamp}`);
    const frame = this.#frames.get(url) ?? make("span", { className: "thumbnail" });
    this.#frames.delete(url);
    this.#frames.set(url, frame);
    if (this.#frames.size > KEPT) this.#frames.delete([...this.#frames.keys()][0]);
    return frame;
  }

  async loadVisible() {
    if (this.#isLoading) return;
    this.#isLoading = true;
    for (let next = this.#next(); next; next = this.#next()) {
      const [src, frame] = next;
      const image = make("img", { src, alt: "" });
      this.#tried.add(frame);
      await new Promise((resolve) => Object.assign(image, { onload: resolve, onerror: resolve }));
      if (image.naturalWidth) frame.append(image);
    }
    this.#isLoading = false;
  }

  #next() {
    return [...this.#frames].find(([, frame]) => frame.isConnected && !this.#tried.has(frame));
  }
}
