import { find } from "../dom.js";
import { showMethods } from "./methods.js";
import { ObjectCard } from "./object-card.js";

/**
 * The list of what is counted, and the ways to add to it.
 * @param {import("../stage/stage.js").Stage} stage
 */
export function setUpObjects(stage) {
  const { editor } = stage;
  const { session } = editor;
  const [list, input] = [find("#objects"), find("#object-name", HTMLInputElement)];
  /** @type {Map<number, ObjectCard>} */
  let cards = new Map();

  find("#add-object").onsubmit = (event) => {
    event.preventDefault();
    session.request(async () => {
      editor.activate((await session.api.addObject({ name: input.value })).id);
      input.value = "";
      stage.pick("dots");
      stage.canvas.focus();
    });
  };
  find("#pick-model").onclick = () => showMethods(stage, null);

  editor.onChange(() => {
    const { layers } = editor;
    if (String([...cards.keys()]) !== String(layers.map(({ object }) => object.id))) {
      cards = new Map(layers.map(({ object }, index) => [object.id, new ObjectCard(stage, object.id, index)]));
      list.replaceChildren(...[...cards.values()].map((card) => card.element));
    }
    for (const layer of layers) cards.get(layer.object.id)?.render(layer);
    for (const id of ["#ask", "#pick-model"]) find(id).hidden = layers.length > 0;
    list.hidden = !layers.length;
    input.placeholder = layers.length ? "Another thing to count" : "people, cars, oranges…";
  });
}
