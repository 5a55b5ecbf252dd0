import { distance, spacingOf, without } from "./geometry.js";
import { notify } from "./notices.js";
import { Observable } from "./observable.js";

/**
 * One object's dots as they are shown.
 * @typedef {object} Layer
 * @property {CountedObject} object
 * @property {Point[]} dots
 * @property {Point[]} suggested Those of its dots that are still the model's.
 * @property {boolean} isCorrected
 * @property {boolean} isWaiting It is being counted, so it cannot be edited yet.
 * @property {LayerState["suggestion"]} suggestion
 */

/** The dots on screen: what the server has, then the edits that are on their way, then the one being made. */
export class Editor extends Observable {
  /** @type {Layer[]} */
  layers = [];
  /** @type {Point[]} */
  region = [];
  isChecked = false;
  /** The usual distance between dots. */
  spacing = Infinity;
  #activeId = 0;
  /** @type {DotChange[]} */
  #preview = [];
  /** @type {Map<string, {undo: Change[], redo: Change[]}>} By each photo's content. */
  #histories = new Map();

  /**
   * @param {import("./open-photo.js").OpenPhoto} photo
   * @param {import("./outbox.js").Outbox} outbox
   */
  constructor(photo, outbox) {
    super();
    this.photo = photo;
    this.outbox = outbox;
    this.session = photo.session;
    for (const source of [photo, outbox]) source.onChange(() => this.#update());
    let revision = 0;
    this.session.onChange(() => {
      if (revision !== this.session.state.revision || this.session.state.problem) this.#update();
      revision = this.session.state.revision;
    });
  }

  /** @returns {Layer | undefined} The layer that new dots and examples go to. */
  get active() {
    return this.layers.find((layer) => layer.object.id === this.#activeId) ?? this.layers[0];
  }

  /** The active layer lies on top of the others, to the eye and to a click. */
  get topFirst() {
    return this.active ? [...new Set([this.active, ...this.layers])] : [];
  }

  get history() {
    const content = this.photo.state?.content ?? "";
    const history = this.#histories.get(content) ?? { undo: [], redo: [] };
    this.#histories.set(content, history);
    return history;
  }

  /** @param {number} objectId */
  activate(objectId) {
    this.#activeId = objectId;
    this.changed();
  }

  /**
   * @param {Point} at
   * @param {number} reach
   */
  nearestDot(at, reach) {
    let nearest = null;
    for (const { object, dots } of this.topFirst) {
      for (const dot of dots) {
        const gap = distance(dot, at);
        if (gap <= (nearest?.gap ?? reach)) nearest = { object: object.id, dot, gap };
      }
      if (nearest) break;
    }
    return nearest;
  }

  /** @param {DotChange[]} layers Shown, but not saved until `commit`. */
  preview(layers) {
    if (!layers.length && !this.#preview.length) return;
    this.#preview = layers;
    this.#update(false);
  }

  /** @param {Change} change */
  commit(change) {
    this.preview([]);
    const layers = change.layers.filter(({ add, remove }) => add.length || remove.length);
    const undo = (layers.length || change.region) && this.#save({ ...change, layers });
    if (!undo) return;
    this.history.undo.push(undo);
    this.history.redo.length = 0;
    this.changed();
  }

  undo() {
    this.#step(this.history.undo, this.history.redo);
  }

  redo() {
    this.#step(this.history.redo, this.history.undo);
  }

  /**
   * @param {boolean} checked
   * @returns {boolean} Whether it could be done.
   */
  setChecked(checked) {
    const layers = checked ? this.layers.map(({ object }) => ({ object: object.id, add: [], remove: [] })) : [];
    const seen = Object.fromEntries(this.layers.map(({ object, dots }) => [object.id, dots.length]));
    return Boolean(this.#save({ layers }, { checked, seen }));
  }

  /** @type {(from: Change[], to: Change[]) => void} */
  #step(from, to) {
    const reverse = from.length && this.#save(from[from.length - 1]);
    if (!reverse) return;
    from.pop();
    to.push(reverse);
    this.changed();
  }

  /**
   * @param {Change} change
   * @param {Partial<Edit>} [more]
   * @returns {Change | null} What takes it back, if it could be made.
   */
  #save(change, more) {
    const { state } = this.photo;
    const shown = change.layers.map(({ object }) => this.layers.find((layer) => layer.object.id === object));
    if (!state) return null;
    if (shown.some((layer) => layer?.isWaiting)) {
      notify("One moment: it is still counting.");
      return null;
    }
    const reverse = {
      layers: change.layers.map(({ object, add, remove }) => ({ object, add: remove, remove: add })),
      region: change.region && this.region,
    };
    const accepted = shown.map((layer) => (layer?.isCorrected ? undefined : layer?.suggested));
    const layers = change.layers.map((layer, index) => ({ ...layer, accept: accepted[index] }));
    this.outbox.add(state, { ...change, layers, ...more });
    return reverse;
  }

  #update(isSettled = true) {
    const { state } = this.photo;
    const edits = this.outbox.entries.map(({ edit }) => edit).filter((edit) => edit.content === state?.content);
    const newRegion = edits.findLast((edit) => edit.region)?.region;
    const lastVerdict = edits.findLast((edit) => edit.region || edit.checked !== undefined);
    this.region = newRegion ?? state?.region ?? [];
    this.isChecked = lastVerdict ? Boolean(lastVerdict.checked) : state?.summary.status === "checked";
    this.layers = this.session.objects.map((object) => {
      const layer = this.#savedLayer(object);
      for (const change of [...edits.flatMap((edit) => edit.layers ?? []), ...this.#preview]) {
        if (change.object === object.id) apply(layer, change);
      }
      layer.isWaiting ||= Boolean(newRegion);
      return layer;
    });
    if (isSettled) this.spacing = Math.min(...this.layers.map((layer) => spacingOf(layer.dots)));
    this.changed();
  }

  /** @type {(object: CountedObject) => Layer} */
  #savedLayer(object) {
    const { state, isStale, isAwaitingCount } = this.photo;
    const saved = state?.layers.find((layer) => layer.object === object.id);
    const { own = [], suggested = [], suggestion = null, is_corrected: isCorrected = false } = saved ?? {};
    const isWaiting = !saved || (!isCorrected && (isStale || (isAwaitingCount && !suggestion)));
    // The last dots stay, faded, until the new ones come.
    const earlier = state && isWaiting && this.layers.find((layer) => layer.object.id === object.id)?.dots;
    return { object, dots: earlier || [...own, ...suggested], suggested, suggestion, isCorrected, isWaiting };
  }
}

/** @type {(layer: Layer, change: Schemas["LayerEdit"]) => void} */
function apply(layer, { accept, remove = [], add = [] }) {
  const dots = accept && !layer.isCorrected ? [...without(layer.dots, layer.suggested), ...accept] : layer.dots;
  layer.dots = [...without(dots, [...remove, ...add]), ...add];
  if (accept) Object.assign(layer, { suggested: [], isCorrected: true, isWaiting: false });
}
