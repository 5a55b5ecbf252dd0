/** What a click and a drag do in each tool. The mouse, a finger and the keyboard all come through here. */

import { addExample, examplesOnScreen, removeExample } from "../examples.js";
import { boxBetween, clamp, cornersOf, distance, distanceToStroke, holds } from "../geometry.js";
import { notify } from "../notices.js";

/** @typedef {import("./stage.js").Stage} Stage */

// On the screen.
const BRUSH_RADIUS = 24;
const SMALLEST_BOX = 5;
const ENOUGH_EXAMPLES = 3;
const IS_TOUCH = matchMedia("(pointer: coarse)").matches;

/** @type {(stage: Stage, at: Point) => Point} */
function placed({ view }, at) {
  const [x, y] = at.map((value, axis) => Math.round(clamp(value, 0, view.photo[axis]) * 10) / 10);
  return [x, y];
}

/** @type {(stage: Stage, at: Point) => boolean} */
function isCounted({ editor, view }, at) {
  return holds(editor.region.length ? editor.region : cornersOf([0, 0, ...view.photo]), at);
}

/** @type {(stage: Stage, from: Point, onBox: (box: Box) => void) => Drag} */
function boxDrag(stage, from, onBox) {
  return {
    move: (to) => stage.draw({ box: boxBetween(placed(stage, from), placed(stage, to)) }),
    end() {
      const [left, top, right, bottom] = stage.sketch.box ?? [0, 0, 0, 0];
      stage.draw({});
      const side = Math.min(right - left, bottom - top);
      if (side >= Math.max(2, SMALLEST_BOX / stage.view.scale)) onBox([left, top, right, bottom]);
      else notify("That box is too small. Zoom in to draw around small things.");
    },
  };
}

/** @type {(stage: Stage) => Tool} */
export function dotsTool(stage) {
  const { editor } = stage;
  return {
    hint() {
      if (!editor.active) return "Box an example or type a name first.";
      if (IS_TOUCH) return "Tap to add or remove a dot. Hold one to move it. Pinch to zoom.";
      return "Click a missed thing to add a dot, or a wrong dot to remove it. Scroll to zoom.";
    },
    hover(at, reach) {
      const hit = editor.nearestDot(at, reach);
      if (hit?.dot !== stage.sketch.ring?.centre) stage.draw(hit ? { ring: { centre: hit.dot, radius: reach } } : {});
    },
    tap(at, reach) {
      const [hit, dot] = [editor.nearestDot(at, reach), placed(stage, at)];
      stage.draw({});
      if (hit) editor.commit({ layers: [{ object: hit.object, remove: [hit.dot], add: [] }] });
      else if (!editor.active) notify("Box an example or type a name first.");
      else if (isCounted(stage, at) && isCounted(stage, dot)) {
        editor.commit({ layers: [{ object: editor.active.object.id, remove: [], add: [dot] }] });
      } else if (editor.region.length) notify("That is outside the region that is counted.");
    },
    grab(at, reach) {
      const hit = editor.nearestDot(at, reach);
      if (!hit) return null;
      /** @type {DotChange[]} */
      let layers = [];
      return {
        move(to) {
          const dot = placed(stage, [hit.dot[0] + to[0] - at[0], hit.dot[1] + to[1] - at[1]]);
          if (!isCounted(stage, dot)) return;
          layers = [{ object: hit.object, remove: [hit.dot], add: [dot] }];
          editor.preview(layers);
          stage.draw({ ring: { centre: dot, radius: reach } });
        },
        end() {
          stage.draw({});
          editor.commit({ layers });
        },
      };
    },
  };
}

/** @type {(stage: Stage) => Tool} */
export function sweepTool(stage) {
  const { editor } = stage;
  /** @param {Point} centre */
  const showBrush = (centre) => stage.draw({ ring: { centre, radius: BRUSH_RADIUS / stage.view.scale } });

  /** @type {(at: Point) => Drag} */
  function grab(at) {
    /** @type {DotChange[]} */
    const layers = editor.layers.map(({ object }) => ({ object: object.id, remove: [], add: [] }));
    let last = at;
    /** @param {Point} to */
    const move = (to) => {
      for (const change of layers) {
        const dots = editor.layers.find(({ object }) => object.id === change.object)?.dots ?? [];
        const swept = dots.filter((dot) => distanceToStroke(dot, last, to) <= BRUSH_RADIUS / stage.view.scale);
        change.remove = change.remove.concat(swept);
      }
      last = to;
      editor.preview(layers);
      showBrush(to);
    };
    move(at);
    return {
      move,
      end() {
        stage.draw({});
        editor.commit({ layers });
      },
    };
  }

  const clear = () =>
    editor.commit({ layers: editor.layers.map(({ object, dots }) => ({ object: object.id, remove: dots, add: [] })) });
  return {
    hint: () => "Drag over wrong dots to sweep them away.",
    actions: () => [{ label: "Remove all dots", run: clear }],
    hover: showBrush,
    tap: (at) => grab(at).end(),
    grab,
  };
}

/** @type {(stage: Stage) => Tool} */
export function exampleTool(stage) {
  const { editor } = stage;
  return {
    hint() {
      const count = examplesOnScreen(editor).length;
      if (!count) return "Drag a tight box around one of the things to count.";
      if (count < ENOUGH_EXAMPLES) return "Box another one. Three that differ a little work best.";
      return `${IS_TOUCH ? "Tap" : "Click"} a box to remove it, or add more.`;
    },
    actions() {
      const count = examplesOnScreen(editor).length;
      return count
        ? [{ label: "Check the dots", run: () => stage.pick("dots"), isPrimary: count >= ENOUGH_EXAMPLES }]
        : [];
    },
    tap(at) {
      const hit = examplesOnScreen(editor).findLast((box) => holds(cornersOf(box), at));
      if (hit) removeExample(editor, hit);
      else notify("Drag to box an example.", { action: { label: "Edit dots instead", run: () => stage.pick("dots") } });
    },
    grab: (at) => boxDrag(stage, at, (box) => addExample(editor, box)),
  };
}

/** @type {(stage: Stage) => Tool} */
export function regionTool(stage) {
  const { editor } = stage;
  const corners = () => stage.sketch.corners ?? [];
  /** @param {Point[]} region */
  const setRegion = (region) => {
    stage.draw({});
    editor.commit({ layers: [], region });
  };
  const share = () =>
    editor.session.request(async () => {
      await editor.session.api.shareRegion({ photo: editor.photo.id ?? 0 });
      notify("Every photo that you have not corrected is now counted the same way.");
    });
  return {
    hint() {
      if (corners().length) return "Click each corner, then the first one again.";
      return editor.region.length ? "Only this is counted." : "Drag a box, or click the corners of any shape.";
    },
    actions() {
      const finish = { label: "Finish", run: () => setRegion(corners()), isPrimary: true };
      const cancel = { label: "Cancel", run: () => stage.abandon() };
      if (corners().length) return corners().length > 2 ? [finish, cancel] : [cancel];
      if (editor.outbox.entries.length) return [];
      const forAll = { label: "Use for all photos", run: share };
      if (editor.region.length) return [forAll, { label: "Clear", run: () => setRegion([]) }];
      return editor.session.state.has_region ? [{ label: "Clear for all photos", run: share }] : [];
    },
    tap(at) {
      const isBack = corners().length > 2 && distance(at, corners()[0]) * stage.view.scale < 16;
      if (isBack) setRegion(corners());
      else stage.draw({ corners: [...corners(), placed(stage, at)] });
    },
    grab: (at) => (corners().length ? null : boxDrag(stage, at, (box) => setRegion(cornersOf(box)))),
  };
}
