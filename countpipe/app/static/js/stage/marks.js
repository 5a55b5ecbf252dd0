/** What is drawn over a photo. Every mark is bright with a dark edge, so one or the other shows on any photo. */

const EDGE = "#000000d9";
/** Objects differ in shape as well as colour, for those who cannot tell the colours apart. 0 is a circle. */
const CORNERS = [0, 4, 3, 6, 5];

/** @type {Map<string, HTMLCanvasElement>} */
const sprites = new Map();

/**
 * One dot, drawn once: stamping it is several times quicker than filling thousands of paths.
 * @param {number} index The object's place in the list.
 * @param {string} colour
 * @param {number} radius In the screen's own pixels.
 */
export function spriteOf(index, colour, radius) {
  const key = `${index}/${radius}`;
  const known = sprites.get(key);
  if (known) return known;
  const [sprite, corners] = [document.createElement("canvas"), CORNERS[index % CORNERS.length]];
  const reach = radius * (corners ? 1 + 1.2 / corners : 1);
  const middle = Math.ceil(reach + 1);
  sprite.width = sprite.height = 2 * middle;
  const context = /** @type {CanvasRenderingContext2D} */ (sprite.getContext("2d"));
  if (!corners) context.arc(middle, middle, radius, 0, 2 * Math.PI);
  for (let corner = 0; corner < corners; corner++) {
    const angle = (2 * Math.PI * corner) / corners;
    context.lineTo(middle + reach * Math.sin(angle), middle - reach * Math.cos(angle));
  }
  context.closePath();
  Object.assign(context, {
    fillStyle: colour,
    strokeStyle: EDGE,
    lineWidth: Math.min(2.5, Math.max(1, radius / 3.5)),
    lineJoin: "round",
  });
  context.fill();
  context.stroke();
  sprites.set(key, sprite);
  return sprite;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {import("./viewport.js").Viewport} view
 * @param {Point[]} dots
 * @param {HTMLCanvasElement} sprite
 */
export function stampDots(context, view, dots, sprite) {
  const [side, { width, height }] = [sprite.width, context.canvas];
  const scale = view.scale * devicePixelRatio;
  const [left, top] = view.offset.map((value) => value * devicePixelRatio - side / 2);
  context.save();
  context.resetTransform(); // On whole pixels, a stamp is a plain copy.
  for (const dot of dots) {
    const x = Math.round(dot[0] * scale + left);
    const y = Math.round(dot[1] * scale + top);
    if (x > -side && y > -side && x < width && y < height) context.drawImage(sprite, x, y);
  }
  context.restore();
}

/** @type {(onScreen: Point[], isClosed?: boolean) => Path2D} */
export function pathThrough(onScreen, isClosed = true) {
  const path = new Path2D();
  for (const point of onScreen) path.lineTo(...point);
  if (isClosed) path.closePath();
  return path;
}

/** @type {(onScreen: Point, radius: number) => Path2D} */
export function ringAround(onScreen, radius) {
  const path = new Path2D();
  path.arc(...onScreen, radius, 0, 2 * Math.PI);
  return path;
}

/** @type {(onScreen: Point) => Path2D} */
export const crosshairAt = ([x, y]) => new Path2D(`M${x - 16} ${y}h11m10 0h11M${x} ${y - 16}v11m0 10v11`);

/** @type {(context: CanvasRenderingContext2D, path: Path2D, colour?: string) => void} */
export function outline(context, path, colour = "white") {
  Object.assign(context, { strokeStyle: EDGE, lineWidth: 4, lineJoin: "round" });
  context.stroke(path);
  Object.assign(context, { strokeStyle: colour, lineWidth: 2 });
  context.stroke(path);
}

/** @type {(context: CanvasRenderingContext2D, region: Path2D, screen: Point) => void} */
export function dimOutside(context, region, screen) {
  const outside = new Path2D(region);
  outside.rect(0, 0, ...screen);
  context.fillStyle = "#0e1217a6";
  context.fill(outside, "evenodd");
  outline(context, region);
}
