const TILE_SIDE = 1024;
const KEPT_TILES = 40;
const LOADS_AT_ONCE = 2;

/** A photo's pixels: an overview at once, and sharper tiles of whatever is zoomed in on. */
export class Picture {
  /** @type {ImageBitmap | null} */
  overview = null;
  hasFailed = false;
  /** @type {Map<string, ImageBitmap | null>} The least recently drawn first. Null until it has loaded. */
  #tiles = new Map();
  #loading = 0;

  /**
   * @param {import("../api.js").CollectionApi} api
   * @param {PhotoState} photo
   * @param {() => void} onLoad
   */
  constructor(api, { id, content }, onLoad) {
    this.content = content;
    this.onLoad = onLoad;
    /** @param {string} part */
    this.urlOf = (part) => api.url(`photos/${id}/${part}?content=${content}`);
    load(this.urlOf("overview")).then((bitmap) => {
      Object.assign(this, { overview: bitmap, hasFailed: !bitmap });
      onLoad();
    });
  }

  close() {
    for (const bitmap of [this.overview, ...this.#tiles.values()]) bitmap?.close();
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {import("./viewport.js").Viewport} view
   */
  paint(context, view) {
    if (!this.overview) return;
    const [width, height] = view.photo;
    context.drawImage(this.overview, ...view.offset, width * view.scale, height * view.scale);
    const shrink = 1 / (view.scale * devicePixelRatio);
    const level = Math.max(0, Math.round(Math.log2(shrink)));
    if (2 ** level >= width / this.overview.width) return;

    const side = TILE_SIDE * 2 ** level;
    const [[left, top], [right, bottom]] = [view.toPhoto([0, 0]), view.toPhoto(view.screen)];
    for (let row = Math.max(0, Math.floor(top / side)); row * side < Math.min(bottom, height); row++) {
      for (let column = Math.max(0, Math.floor(left / side)); column * side < Math.min(right, width); column++) {
        const tile = this.#tile(`tiles/${level}/${column}/${row}`);
        const scale = 2 ** level * view.scale;
        const corner = view.toScreen([column * side, row * side]);
        if (tile) context.drawImage(tile, ...corner, tile.width * scale, tile.height * scale);
      }
    }
  }

  /**
   * Only a few load at once, since the browser's connections are also needed for saving.
   * @param {string} part
   */
  #tile(part) {
    const tile = this.#tiles.get(part);
    if (tile) {
      this.#tiles.delete(part);
      this.#tiles.set(part, tile);
    } else if (tile === undefined && this.#loading < LOADS_AT_ONCE) this.#load(part);
    return tile;
  }

  /** @param {string} part */
  async #load(part) {
    this.#tiles.set(part, null);
    this.#loading++;
    this.#tiles.set(part, await load(this.urlOf(part)));
    this.#loading--;
    for (const [oldest, bitmap] of [...this.#tiles].slice(0, -KEPT_TILES)) {
      bitmap?.close();
      this.#tiles.delete(oldest);
    }
    this.onLoad();
  }
}

/** @param {string} url */
function load(url) {
  return fetch(url)
    .then((response) => response.blob())
    .then((blob) => createImageBitmap(blob))
    .catch(() => null);
}
