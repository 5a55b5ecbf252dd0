import { ApiError } from "./api.js";
import { complain, explain } from "./notices.js";
import { Observable } from "./observable.js";

const RETRY_MS = 1000;
const REFUSED_FOR_GOOD = [400, 413, 422];

/** @typedef {{key: string, photo: number, edit: Edit}} Entry */

/**
 * Edits on their way to the server, in order. Each is also in the browser's storage until the server has it, so
 * that a reload, a closed tab or a stopped server loses none.
 */
export class Outbox extends Observable {
  /** @type {string | null} Why the first edit has not been saved. */
  trouble = null;
  /** @type {(state: PhotoState, edit: Edit) => void} */
  onSaved = () => {};
  #isSending = false;
  #lastTime = 0;

  /**
   * @param {import("./api.js").CollectionApi} api
   * @param {string} collectionKey
   */
  constructor(api, collectionKey) {
    super();
    this.api = api;
    this.prefix = `countpipe/1/${collectionKey}/`;
    /** @type {Entry[]} */
    this.entries = Object.keys(localStorage)
      .filter((key) => key.startsWith(this.prefix))
      .sort()
      .flatMap((key) => JSON.parse(localStorage.getItem(key) ?? "[]"));
    addEventListener("beforeunload", (event) => {
      if (this.entries.some((entry) => !(entry.key in localStorage))) event.preventDefault();
    });
    this.#sendAll();
  }

  /**
   * @param {PhotoState} photo
   * @param {Omit<Edit, "id" | "content">} change
   */
  add(photo, change) {
    this.#lastTime = Math.max(Date.now(), this.#lastTime + 1);
    // randomUUID is missing where the page is not on loopback or HTTPS.
    const id = `${this.#lastTime}-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;
    const entry = { key: this.prefix + id, photo: photo.id, edit: { ...change, id, content: photo.content } };
    this.entries.push(entry);
    try {
      localStorage.setItem(entry.key, JSON.stringify(entry));
    } catch {
      // The storage is full. The edit is still sent, and leaving the page before then asks first.
    }
    this.changed();
    this.#sendAll();
  }

  async #sendAll() {
    if (this.#isSending) return;
    this.#isSending = true;
    while (this.entries.length) {
      await this.#send(this.entries[0]);
      this.changed();
      if (this.trouble) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    this.#isSending = false;
  }

  /** @param {Entry} entry */
  async #send({ key, photo, edit }) {
    let state;
    try {
      state = await this.api.edit(photo, edit);
    } catch (error) {
      if (!(error instanceof ApiError && REFUSED_FOR_GOOD.includes(error.status))) {
        this.trouble = explain(error);
        return;
      }
      complain(error);
    }
    this.trouble = null;
    this.entries.shift();
    localStorage.removeItem(key);
    if (state) this.onSaved(state, edit);
  }
}
