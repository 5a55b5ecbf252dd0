import { notify } from "./notices.js";

/** @typedef {import("./editor.js").Editor} Editor */

export const UNNAMED = "things";

/** @type {(object: CountedObject | undefined, photo: PhotoState | null) => Box[]} */
const boxesIn = (object, photo) => (object?.examples?.content === photo?.content && object?.examples?.boxes) || [];

/** @param {Editor} editor */
export function examplesOnScreen({ active, photo }) {
  return active?.object.model ? [] : boxesIn(active?.object, photo.state);
}

/** @type {(editor: Editor, box: Box) => void} */
export function addExample(editor, box) {
  const { session } = editor;
  const photo = editor.photo.state;
  if (!photo) return;
  // It waits its turn, so that a box drawn before the last one was saved does not replace it.
  session.request(async () => {
    const object = editor.active?.object ?? (await session.api.addObject({ name: UNNAMED }));
    const boxes = [...boxesIn(object, photo), box];
    if (boxes.length > session.welcome.max_examples) {
      return notify(`${session.welcome.max_examples} examples are the most. Click one to remove it.`);
    }
    await session.api.setExamples(object.id, { photo: photo.id, boxes });
    if (object.model || (object.examples && boxes.length === 1)) {
      const action = { label: "Undo", run: () => restore(editor, object) };
      notify(`This example takes the place of ${object.model ? "the trained model" : "the earlier ones"}.`, { action });
    }
  });
}

/** @type {(editor: Editor, box: Box) => void} */
export function removeExample({ session, active, photo }, box) {
  const { state } = photo;
  session.request(async () => {
    const object = session.objects.find(({ id }) => id === active?.object.id);
    const boxes = boxesIn(object, state).filter((other) => String(other) !== String(box));
    if (object && state) await session.api.setExamples(object.id, { photo: state.id, boxes });
  });
}

/** @type {(editor: Editor, earlier: CountedObject) => void} */
export function restore({ session }, { id, examples, model }) {
  session.request(async () => {
    await session.api.setExamples(id, { photo: examples?.photo ?? 0, boxes: examples?.boxes ?? [] });
    if (model) await session.api.changeObject(id, { model: model.reference });
  });
}
