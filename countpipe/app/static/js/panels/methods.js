/** The dialog for choosing how an object is counted. */

import { getModels } from "../api.js";
import { find, make, showText } from "../dom.js";
import { restore } from "../examples.js";
import { explain, notify } from "../notices.js";
import { several } from "../words.js";

/** @typedef {import("../stage/stage.js").Stage} Stage */

/** A model of more objects than this is a general one, and only its first is added. */
const MOST_ADDED = 12;

/** @param {CountedObject} object */
export function methodOf({ model, examples }) {
  if (model) return `By the model “${model.reference.replace(/^models:\/|@champion$/g, "")}”`;
  return examples ? `By ${several(examples.boxes.length, "example")}` : "By name";
}

/** @type {(title: string, note: string, isChosen: boolean, choose: () => void) => HTMLElement} */
function choice(title, note, isChosen, choose) {
  const onclick = () => {
    find("#method", HTMLDialogElement).close();
    choose();
  };
  const properties = { ariaPressed: String(isChosen), onclick };
  return make("button", properties, title, make("span", { className: "soft" }, note));
}

/** @type {(stage: Stage, object: CountedObject) => HTMLElement[]} */
function untrainedChoices(stage, object) {
  const { editor } = stage;
  const { session } = editor;
  const { id, examples, model } = object;
  const byExamples = () => {
    if (model && examples) session.request(() => session.api.changeObject(id, { model: null }));
    if (examples && session.rows.has(examples.photo)) editor.photo.open(examples.photo);
    stage.pick("example");
  };
  const byName = () => {
    session.request(() => session.api.setExamples(id, { photo: 0, boxes: [] }));
    if (examples)
      notify("The examples were removed.", { action: { label: "Undo", run: () => restore(editor, object) } });
  };
  return [
    choice(
      "By examples",
      "Box a few in one photo. Best for crowds of small or unusual things.",
      !model && !!examples,
      byExamples,
    ),
    choice("By name", "Best for a few everyday things, such as people or cars.", !model && !examples, byName),
  ];
}

/** @type {(stage: Stage, object: CountedObject | null, model: TrainedModel) => HTMLElement} */
function modelChoice(stage, object, { name, reference, objects }) {
  const { session } = stage.editor;
  const use = async () => {
    if (object) await session.api.changeObject(object.id, { model: reference });
    for (const known of object ? [] : objects.slice(0, objects.length > MOST_ADDED ? 1 : undefined)) {
      await session.api.addObject({ name: known, model: reference });
    }
    stage.pick("dots");
  };
  const note = `Trained on ${objects.length > 4 ? several(objects.length, "object") : objects.join(", ")}`;
  return choice(name, note, object?.model?.reference === reference, () => session.request(use));
}

/**
 * @param {Stage} stage
 * @param {CountedObject | null} object With none, picking a model adds the objects that it knows.
 */
export async function showMethods(stage, object) {
  const { session } = stage.editor;
  const [dialog, models, remove] = [find("#method", HTMLDialogElement), find("#method-models"), find("#remove-object")];
  /** @param {string} text */
  const say = (text) => models.replaceChildren(make("p", { className: "soft" }, text));
  showText(find("#method-title"), object ? `How to count ${object.name}` : "Pick a trained model");
  find("#method-choices").replaceChildren(...(object ? untrainedChoices(stage, object) : []));
  showText(remove, object && `Stop counting ${object.name}`);
  remove.onclick = () => {
    if (!object) return;
    dialog.close();
    session.request(() => session.api.removeObject(object.id));
    const run = () => session.request(() => session.api.addObject({ name: object.name }));
    notify("Its dots are kept, and come back if you add it again.", { action: { label: "Undo", run } });
  };
  say("Looking…");
  dialog.showModal();
  try {
    const found = await getModels();
    if (found.length) models.replaceChildren(...found.map((model) => modelChoice(stage, object, model)));
    else say("There are none yet. Check a photo and press Learn to make one.");
  } catch (error) {
    say(explain(error));
  }
}
