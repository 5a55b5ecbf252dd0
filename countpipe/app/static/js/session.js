import { collectionApi } from "./api.js";
import { complain, explain } from "./notices.js";
import { Observable } from "./observable.js";

const POLL_MS = 800;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const STATUS_ORDER = { edited: 0, counted: 0, waiting: 1, failed: 2, checked: 3 };

/** An open collection, kept in step with the server, and so with other tabs. */
export class Session extends Observable {
  /** @type {Map<number, PhotoRow>} */
  rows = new Map();
  /** @type {string | null} Why the server cannot be reached. */
  trouble = null;
  /** @type {PhotoRow[] | null} */
  #named = null;
  /** @type {PhotoRow[] | null} */
  #doubted = null;
  #requests = Promise.resolve();

  /**
   * @param {CollectionState} state
   * @param {Welcome} welcome
   */
  constructor(state, welcome) {
    super();
    this.api = collectionApi(state.name);
    this.state = state;
    this.welcome = welcome;
    this.#take(state);
  }

  get objects() {
    return this.state.objects;
  }

  get byName() {
    this.#named ??= [...this.rows.values()].sort((a, b) => byName(a.name, b.name));
    return this.#named;
  }

  /** The least sure first, and the checked last. */
  get byDoubt() {
    /** @param {PhotoRow} row */
    const rank = ({ summary }) => STATUS_ORDER[summary?.status ?? "waiting"] * 10 - (summary?.doubt ?? 0);
    this.#doubted ??= [...this.byName].sort((a, b) => rank(a) - rank(b));
    return this.#doubted;
  }

  /** @param {Summary["status"]} status */
  numberWith(status) {
    return this.byName.filter((row) => (row.summary?.status ?? "waiting") === status).length;
  }

  /** @param {number} index */
  colourAt(index) {
    return this.welcome.colours[index % this.welcome.colours.length];
  }

  async keepInStep() {
    const rescan = () => this.api.rescan().catch(() => {});
    addEventListener("focus", rescan);
    rescan();
    for (;;) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      if (!document.hidden) await this.refresh();
    }
  }

  async refresh() {
    try {
      const state = await this.api.state(this.state.revision);
      if (state.key !== this.state.key) return location.reload();
      this.trouble = null;
      if (state.revision >= this.state.revision) this.#take(state);
    } catch (error) {
      this.trouble = explain(error);
    }
    this.changed();
  }

  /**
   * Make a request after those before it have been answered, and show what it changed.
   * @param {() => Promise<unknown>} request
   */
  request(request) {
    this.#requests = this.#requests
      .then(request)
      .catch(complain)
      .then(() => this.refresh());
    return this.#requests;
  }

  /** @param {PhotoState} photo A newer word on one row than the last poll had. */
  update({ id, revision, summary }) {
    const row = this.rows.get(id);
    if (row && row.revision < revision) {
      Object.assign(row, { revision, summary });
      this.#doubted = null;
    }
  }

  /** @param {CollectionState} state */
  #take(state) {
    this.state = state;
    for (const row of state.photos) {
      const known = this.rows.get(row.id);
      if (!known) {
        this.rows.set(row.id, row);
        this.#named = null;
      } else if (known.revision <= row.revision) Object.assign(known, row);
    }
    for (const id of state.gone) if (this.rows.delete(id)) this.#named = null;
    if (state.photos.length || !this.#named) this.#doubted = null;
  }
}
