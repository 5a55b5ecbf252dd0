import { distance, keyOf, spacingOf, without } from "./geometry.js";

/** @type {Map<string, Point[]>} Candidates that were removed by hand, which sliding down and up must not bring back. */
const rejections = new Map();

/**
 * The slider's view of a layer. Its level is how many of the model's candidates, best first, have been let in.
 * It leaves alone the dots that were placed or removed by hand.
 * @param {import("./editor.js").Layer} layer
 * @param {string} content
 */
export function eagernessOf({ object, dots, suggestion }, content) {
  const [candidates, shown] = [suggestion?.candidates ?? [], new Set(dots.map(keyOf))];
  const level = candidates.findLastIndex((point) => shown.has(keyOf(point))) + 1;
  const byHand = without(dots, candidates);
  return {
    level,
    // Dots from labels or from an earlier model are not among these candidates, so they have no level.
    most: byHand.length > Math.max(level, 20) ? 0 : candidates.length,

    /** @type {(wanted: number) => DotChange} */
    changeTo(wanted) {
      const key = `${content}/${object.id}`;
      const missing = without(candidates.slice(0, level), dots);
      const rejected = [...without(rejections.get(key) ?? [], [...dots, ...missing]), ...missing];
      rejections.set(key, rejected);
      const clearance = byHand.length ? Math.min(spacingOf(candidates.slice(0, suggestion?.count || 2)) / 2, 50) : 0;
      const admitted = without(candidates.slice(level, wanted), rejected);
      return {
        object: object.id,
        add: admitted.filter((point) => byHand.every((dot) => distance(dot, point) > clearance)),
        remove: candidates.slice(wanted, level).filter((point) => shown.has(keyOf(point))),
      };
    },
  };
}
