import { distance } from "../geometry.js";

const HOLD_MS = 350;

/**
 * One press of a button or a finger. It is a tap until it has moved, and then a drag of the tool or of the photo.
 * @typedef {{start: Point, isFinger: boolean, drag: Drag | null, isPanning: boolean, holdTimer: number}} Press
 */

/** @param {import("./stage.js").Stage} stage */
export function listenToPointers(stage) {
  const { canvas, view } = stage;
  /** @type {Map<number, Point>} */
  const down = new Map();
  /** @type {Press | null} */
  let press = null;

  /** @type {(event: MouseEvent) => Point} */
  function placeOf(event) {
    const { left, top } = canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  /** @param {Press} from */
  const grab = ({ start, isFinger }) => stage.tool.grab(view.toPhoto(start), stage.reach(isFinger));

  function turnToPanning() {
    if (!press) return;
    clearTimeout(press.holdTimer);
    if (press.drag) stage.abandon();
    Object.assign(press, { drag: null, isPanning: true });
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (!stage.isReady) return;
    canvas.setPointerCapture(event.pointerId);
    down.set(event.pointerId, placeOf(event));
    stage.cursor = null;
    if (down.size > 1) return turnToPanning();
    const isFinger = event.pointerType === "touch";
    /** @type {Press} */
    const held = {
      start: placeOf(event),
      isFinger,
      drag: null,
      isPanning: event.button !== 0 || stage.hidesDots,
      holdTimer: 0,
    };
    press = held;
    // Among many dots a finger always lands on one, so it pans unless it waits.
    if (isFinger && stage.toolName === "dots" && !held.isPanning) {
      held.holdTimer = setTimeout(() => {
        held.drag = grab(held);
        held.drag?.move(view.toPhoto(held.start));
      }, HOLD_MS);
    }
  });

  canvas.addEventListener("pointermove", (event) => {
    const [now, before] = [placeOf(event), down.get(event.pointerId)];
    if (!press || !before) {
      if (stage.isReady && !stage.hidesDots) stage.tool.hover?.(view.toPhoto(now), stage.reach());
      return;
    }
    if (!press.drag && !press.isPanning) {
      if (distance(now, press.start) < (press.isFinger ? 9 : 4)) return;
      clearTimeout(press.holdTimer);
      press.drag = press.holdTimer ? null : grab(press);
      press.isPanning = !press.drag;
    }
    down.set(event.pointerId, now);
    if (press.drag) return press.drag.move(view.toPhoto(now));
    const other = [...down].find(([id]) => id !== event.pointerId)?.[1];
    if (other)
      view.zoom(distance(now, other) / (distance(before, other) || 1), [
        (before[0] + other[0]) / 2,
        (before[1] + other[1]) / 2,
      ]);
    view.pan([(now[0] - before[0]) / down.size, (now[1] - before[1]) / down.size]);
  });

  /** @param {PointerEvent} event */
  function release(event) {
    if (event.type === "pointercancel") turnToPanning();
    if (!down.delete(event.pointerId) || down.size || !press) return;
    clearTimeout(press.holdTimer);
    if (press.drag) press.drag.end();
    else if (!press.isPanning) stage.tool.tap(view.toPhoto(press.start), stage.reach(press.isFinger));
    press = null;
  }
  canvas.addEventListener("pointerup", release);
  canvas.addEventListener("pointercancel", release);
  canvas.addEventListener("pointerleave", () => stage.sketch.ring && stage.draw({}));
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());

  // A drag belongs to the photo that it began on.
  let content = stage.picture?.content;
  stage.onChange(() => {
    if (content === stage.picture?.content) return;
    content = stage.picture?.content;
    turnToPanning();
  });

  /** @param {WheelEvent} event */
  function onWheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    // A pinch on a trackpad comes as small steps, with Ctrl.
    view.zoom(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), placeOf(event));
  }
  canvas.addEventListener("wheel", onWheel, { passive: false });
}
