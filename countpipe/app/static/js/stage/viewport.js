import { clamp } from "../geometry.js";
import { Observable } from "../observable.js";

const MARGIN = 10;
const CLOSEST = 16;

/** Which part of the photo is on the canvas. A place on the screen is `place in the photo * scale + offset`. */
export class Viewport extends Observable {
  scale = 1;
  /** @type {Point} */
  offset = [0, 0];
  /** @type {Point} */
  screen = [1, 1];
  /** @type {Point} */
  photo = [1, 1];

  get fittingScale() {
    return Math.min(...[0, 1].map((axis) => Math.max(this.screen[axis] - 2 * MARGIN, 1) / this.photo[axis]));
  }

  /** @returns {Point} */
  get middle() {
    return [this.screen[0] / 2, this.screen[1] / 2];
  }

  /** @type {(onScreen: Point) => Point} */
  toPhoto([x, y]) {
    return [(x - this.offset[0]) / this.scale, (y - this.offset[1]) / this.scale];
  }

  /** @type {(inPhoto: Point) => Point} */
  toScreen([x, y]) {
    return [x * this.scale + this.offset[0], y * this.scale + this.offset[1]];
  }

  /** @param {Point} screen */
  resize(screen) {
    const wasFitted = this.scale <= this.fittingScale;
    this.screen = screen;
    if (wasFitted) this.fit();
    else this.pan([0, 0]);
  }

  /** @param {Point} [photo] The size of a new photo. */
  fit(photo = this.photo) {
    this.photo = photo;
    this.scale = this.fittingScale;
    this.pan([0, 0]);
  }

  /** @param {Point} by */
  pan(by) {
    for (const axis of [0, 1]) {
      const spare = this.screen[axis] - this.photo[axis] * this.scale;
      const slack = this.scale > this.fittingScale ? this.screen[axis] / 4 : 0;
      const [low, high] = spare >= 0 ? [spare / 2, spare / 2] : [spare, 0];
      this.offset[axis] = clamp(this.offset[axis] + by[axis], low - slack, high + slack);
    }
    this.changed();
  }

  /**
   * @param {number} factor
   * @param {Point} [around] The place on the screen that stays still.
   */
  zoom(factor, around = this.middle) {
    const anchor = this.toPhoto(around);
    this.scale = clamp(this.scale * factor, this.fittingScale, Math.max(CLOSEST, this.fittingScale));
    const moved = this.toScreen(anchor);
    this.pan([around[0] - moved[0], around[1] - moved[1]]);
  }
}
