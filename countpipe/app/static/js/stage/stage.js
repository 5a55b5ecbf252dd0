import { find } from "../dom.js";
import { clamp, cornersOf } from "../geometry.js";
import { Observable } from "../observable.js";
import { crosshairAt, dimOutside, outline, pathThrough, ringAround, spriteOf, stampDots } from "./marks.js";
import { Picture } from "./picture.js";
import { dotsTool, exampleTool, regionTool, sweepTool } from "./tools.js";
import { Viewport } from "./viewport.js";

/** @typedef {keyof Stage["tools"]} ToolName */

/** The canvas: the photo, its marks, and the tool in hand. */
export class Stage extends Observable {
  canvas = find("#canvas", HTMLCanvasElement);
  view = new Viewport();
  /** @type {Picture | null} */
  picture = null;
  /** @type {Sketch} */
  sketch = {};
  /** @type {Point | null} The keyboard's cursor, on the screen. */
  cursor = null;
  hidesDots = false;
  #frame = 0;

  /** @param {import("../editor.js").Editor} editor */
  constructor(editor) {
    super();
    this.editor = editor;
    this.tools = { dots: dotsTool(this), example: exampleTool(this), sweep: sweepTool(this), region: regionTool(this) };
    /** @type {ToolName} */
    this.toolName = editor.session.objects.length ? "dots" : "example";
    editor.onChange(() => this.#showPhoto());
    this.view.onChange(() => this.repaint());
    new ResizeObserver(() => this.view.resize([this.canvas.clientWidth, this.canvas.clientHeight])).observe(
      this.canvas,
    );
  }

  /** @returns {Tool} */
  get tool() {
    return this.tools[this.toolName];
  }

  get isReady() {
    return Boolean(this.picture?.overview);
  }

  /** On the screen. Dots shrink as they crowd, so that the things under them still show. */
  get dotRadius() {
    return clamp(this.editor.spacing * this.view.scale * 0.17, 2, 6);
  }

  /**
   * How near a pointer must be to hit a dot, in pixels of the photo.
   * @param {boolean} [isFinger]
   */
  reach(isFinger = false) {
    return (this.dotRadius + (isFinger ? 8 : 3)) / this.view.scale;
  }

  /** @param {ToolName} name */
  pick(name) {
    this.toolName = name;
    this.hidesDots = false;
    this.draw({});
  }

  /** @param {Sketch} sketch */
  draw(sketch) {
    this.sketch = sketch;
    this.repaint();
    this.changed();
  }

  toggleDots() {
    this.hidesDots = !this.hidesDots;
    this.draw(this.sketch);
  }

  /** Drop whatever was being dragged or drawn. */
  abandon() {
    this.editor.preview([]);
    this.draw({});
  }

  repaint() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      this.#paint();
    });
  }

  #showPhoto() {
    const { photo, session } = this.editor;
    if (photo.state?.content !== this.picture?.content) {
      this.picture?.close();
      this.picture = photo.state && new Picture(session.api, photo.state, () => this.draw(this.sketch));
      if (photo.state) this.view.fit([photo.state.width, photo.state.height]);
      this.sketch = {};
    }
    this.draw(this.sketch);
  }

  #paint() {
    const { canvas, view, editor } = this;
    const [width, height] = view.screen.map((length) => Math.round(length * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, ...view.screen);
    if (!this.isReady) return;
    this.picture?.paint(context, view);
    if (editor.region.length) dimOutside(context, this.#path(editor.region), view.screen);
    if (!this.hidesDots) this.#paintLayers(context);
    this.#paintSketch(context);
    if (this.cursor) outline(context, crosshairAt(this.cursor));
  }

  /** @param {CanvasRenderingContext2D} context */
  #paintLayers(context) {
    const radius = Math.round(this.dotRadius * devicePixelRatio * 2) / 2;
    for (const layer of this.editor.topFirst.reverse()) {
      const [{ object, dots, isWaiting }, index] = [layer, this.editor.layers.indexOf(layer)];
      const colour = this.editor.session.colourAt(index);
      context.globalAlpha = isWaiting ? 0.35 : 1;
      stampDots(context, this.view, dots, spriteOf(index, colour, radius));
      context.globalAlpha = 1;
      if (object.examples?.content !== this.picture?.content || object.model) continue;
      for (const box of object.examples?.boxes ?? []) outline(context, this.#path(cornersOf(box)), colour);
    }
  }

  /** @param {CanvasRenderingContext2D} context */
  #paintSketch(context) {
    const { view, sketch } = this;
    if (sketch.box) outline(context, this.#path(cornersOf(sketch.box)));
    if (sketch.ring) outline(context, ringAround(view.toScreen(sketch.ring.centre), sketch.ring.radius * view.scale));
    for (const [index, corner] of sketch.corners?.entries() ?? []) {
      outline(context, ringAround(view.toScreen(corner), index ? 3 : 9));
    }
    if (sketch.corners) outline(context, this.#path(sketch.corners, false));
  }

  /** @type {(points: Point[], isClosed?: boolean) => Path2D} */
  #path(points, isClosed) {
    return pathThrough(
      points.map((point) => this.view.toScreen(point)),
      isClosed,
    );
  }
}
