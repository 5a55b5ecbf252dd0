import { ApiError } from "./api.js";
import { explain } from "./notices.js";
import { Observable } from "./observable.js";

/** The photo on screen, as the server has it. It is fetched again when it changes, and counted when it needs to be. */
export class OpenPhoto extends Observable {
  /** @type {number | null} */
  id = null;
  /** @type {PhotoState | null} */
  state = null;
  /** @type {string | null} */
  error = null;
  /** True from a change of plan until the photo has been fetched again. */
  isStale = false;
  #plan = "";
  #revision = 0;
  #fetches = 0;
  #isCounting = false;
  /** Nobody chose this photo, so it may be passed over if it cannot be read. */
  #isDefault = false;

  /** @param {import("./session.js").Session} session */
  constructor(session) {
    super();
    this.session = session;
    this.#plan = JSON.stringify(session.objects);
    session.onChange(() => this.#follow());
  }

  get isAwaitingCount() {
    return this.isStale || (Boolean(this.state?.needs_counting) && !this.session.state.problem);
  }

  /** @param {number | null} id */
  open(id) {
    this.#isDefault = false;
    if (id === this.id) return;
    Object.assign(this, { id, state: null, error: null });
    history.replaceState(null, "", `#${id ?? ""}`);
    this.changed();
    this.#fetch();
  }

  /** @param {PhotoState} state */
  take(state) {
    this.session.update(state);
    if (state.id === this.id && state.revision >= (this.state?.revision ?? 0)) {
      Object.assign(this, { state, error: null });
      this.#revision = state.revision;
    }
    this.changed();
    this.#count();
  }

  #follow() {
    const { session } = this;
    const [row, plan] = [session.rows.get(this.id ?? 0), JSON.stringify(session.objects)];
    const isNewPlan = plan !== this.#plan;
    this.#plan = plan;
    if (!row || (this.#isDefault && this.error && session.byDoubt[0].id !== this.id)) {
      this.open(session.byDoubt[0]?.id ?? null);
      this.#isDefault = true;
      return;
    }
    this.isStale ||= isNewPlan;
    // A photo that cannot be read gets a new revision from every attempt, which must not prompt another.
    const isNewer = row.revision > this.#revision && !(this.error && row.summary?.status === "failed");
    if (isNewPlan || isNewer) this.#fetch();
    else this.#count();
  }

  async #fetch() {
    const [id, fetch] = [this.id, ++this.#fetches];
    if (id === null) return;
    this.#revision = this.session.rows.get(id)?.revision ?? 0;
    const outcome = await this.session.api.photo(id).catch((/** @type {ApiError} */ error) => error);
    if (fetch !== this.#fetches) return;
    this.isStale = false;
    if (!(outcome instanceof ApiError)) return this.take(outcome);
    if (outcome.status) Object.assign(this, { state: null, error: explain(outcome) });
    else this.#revision = 0; // The next poll that is answered tries again.
    this.changed();
  }

  /** One count at a time, so that leafing through photos does not queue up work that nobody wants. */
  async #count() {
    const { state, session } = this;
    if (this.#isCounting || !state?.needs_counting || session.state.problem || session.trouble) return;
    this.#isCounting = true;
    const counted = await session.api.count(state.id).catch(() => null); // The next poll says what went wrong.
    this.#isCounting = false;
    if (counted) this.take(counted);
  }
}
