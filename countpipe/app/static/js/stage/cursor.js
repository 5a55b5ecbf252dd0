import { clamp } from "../geometry.js";

/** @type {Record<string, Point>} */
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const [SMALLEST_STEP, LARGEST_STEP, EDGE] = [4, 28, 16];

/**
 * A pointer for the keyboard: the arrows move it, Space clicks, and holding Shift drags.
 * @param {import("./stage.js").Stage} stage
 */
export function listenToCursorKeys(stage) {
  const { canvas, view } = stage;
  /** @type {Drag | null} */
  let drag = null;
  let step = SMALLEST_STEP;

  /** @type {(from: Point, direction: Point) => Point} */
  function moved(from, [across, down]) {
    const wanted = [from[0] + across * step, from[1] + down * step];
    const [x, y] = wanted.map((value, axis) => clamp(value, EDGE, view.screen[axis] - EDGE));
    view.pan([x - wanted[0], y - wanted[1]]); // At the edge of the screen, the photo moves instead.
    return [x, y];
  }

  function drop() {
    if (drag) stage.abandon();
    drag = null;
  }

  canvas.addEventListener("keydown", (event) => {
    const direction = DIRECTIONS[event.key];
    if (!direction && event.key !== "Shift") drop();
    if ((!direction && event.key !== " ") || !stage.isReady || event.altKey || event.metaKey) return;
    event.preventDefault();
    const from = stage.cursor ?? view.middle;
    if (direction) {
      if (event.shiftKey) drag ??= stage.tool.grab(view.toPhoto(from), stage.reach());
      step = event.repeat ? Math.min(step + 1, LARGEST_STEP) : SMALLEST_STEP;
      stage.cursor = moved(from, direction);
      if (drag) drag.move(view.toPhoto(stage.cursor));
      else stage.tool.hover?.(view.toPhoto(stage.cursor), stage.reach());
    } else if (!stage.cursor) stage.cursor = from;
    else if (!event.repeat && !drag && !stage.hidesDots) stage.tool.tap(view.toPhoto(from), stage.reach());
    stage.draw(stage.sketch);
  });

  canvas.addEventListener("keyup", (event) => {
    if (event.key !== "Shift") return;
    drag?.end();
    drag = null;
  });
  canvas.addEventListener("blur", drop);
  stage.onChange(() => canvas.classList.toggle("has-cursor", Boolean(stage.cursor)));
}
