/** @type {(a: Point, b: Point) => number} */
export const distance = (a, b) => Math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2);

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * A dot is known by its place, to a tenth of a pixel, as on the server.
 * @param {Point} point
 */
export const keyOf = ([x, y]) => Math.round(x * 10) * 2 ** 26 + Math.round(y * 10);

/** @type {(points: Point[], unwanted: Point[]) => Point[]} */
export function without(points, unwanted) {
  if (!unwanted.length) return points;
  const keys = new Set(unwanted.map(keyOf));
  return points.filter((point) => !keys.has(keyOf(point)));
}

/** @type {(a: Point, b: Point) => Box} */
export const boxBetween = ([ax, ay], [bx, by]) => [
  Math.min(ax, bx),
  Math.min(ay, by),
  Math.max(ax, bx),
  Math.max(ay, by),
];

/** @type {(box: Box) => Point[]} */
export const cornersOf = ([left, top, right, bottom]) => [
  [left, top],
  [right, top],
  [right, bottom],
  [left, bottom],
];

/** @type {(corners: Point[], point: Point) => boolean} */
export function holds(corners, [x, y]) {
  const crossings = corners.filter(([x0, y0], index) => {
    const [x1, y1] = corners[(index + 1) % corners.length];
    return y0 <= y !== y1 <= y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0);
  });
  return crossings.length % 2 === 1;
}

/** @type {(point: Point, start: Point, end: Point) => number} */
export function distanceToStroke(point, start, end) {
  const [dx, dy] = [end[0] - start[0], end[1] - start[1]];
  const along = clamp(((point[0] - start[0]) * dx + (point[1] - start[1]) * dy) / (dx * dx + dy * dy || 1), 0, 1);
  return distance(point, [start[0] + along * dx, start[1] + along * dy]);
}

/**
 * The median distance to a nearest neighbour, over a sample.
 * @param {Point[]} points
 */
export function spacingOf(points) {
  const sample = points.filter((_, index) => index % Math.ceil(points.length / 40) === 0);
  const gaps = sample.map((one) => points.reduce((gap, other) => Math.min(gap, distance(one, other) || gap), Infinity));
  return gaps.sort((a, b) => a - b)[gaps.length >> 1] ?? Infinity;
}
