import { find, setText } from "../dom.js";
import { UNNAMED } from "../examples.js";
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

  // After boxing examples, a name that is typed is meant for them.
  const unnamed = () => session.objects.find(({ name, examples }) => name === UNNAMED && examples);

  find("#add-object").onsubmit = (event) => {
    event.preventDefault();
    session.request(async () => {
      const [id, change] = [unnamed()?.id, { name: input.value }];
      editor.activate((await (id ? session.api.changeObject(id, change) : session.api.addObject(change))).id);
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
    const prompt = layers.length ? "Count another thing" : "people, cars, oranges…";
    input.placeholder = unnamed() ? "What are they called?" : prompt;
    setText(find("#add-object button"), unnamed() ? "Name" : "Count");
  });
}
