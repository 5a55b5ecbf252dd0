import { find, setText, showText } from "../dom.js";
import { eagernessOf } from "../eagerness.js";
import { without } from "../geometry.js";
import { spriteOf } from "../stage/marks.js";
import { number, sentence, span } from "../words.js";
import { methodOf, showMethods } from "./methods.js";

/** @typedef {import("../editor.js").Layer} Layer */

/** One object: its name, its count in this photo, and how eager the model is. */
export class ObjectCard {
  element = /** @type {HTMLElement} */ (find("#object-card", HTMLTemplateElement).content.children[0].cloneNode(true));
  #name = find(".name", HTMLInputElement, this.element);
  #slider = find(".eagerness input", HTMLInputElement, this.element);
  /** @type {ReturnType<typeof eagernessOf> | null} As it was when the slider was taken hold of. */
  #sliding = null;

  /**
   * @param {import("../stage/stage.js").Stage} stage
   * @param {number} id
   * @param {number} index
   */
  constructor(stage, id, index) {
    const { editor } = stage;
    const { session } = editor;
    this.editor = editor;
    const layer = () => editor.layers[index];
    const sprite = spriteOf(index, session.colourAt(index), 15);
    const corner = 24 - sprite.width / 2;
    find("canvas", HTMLCanvasElement, this.element).getContext("2d")?.drawImage(sprite, corner, corner);

    this.element.onclick = () => editor.activate(id);
    this.#part(".method").onclick = () => showMethods(stage, layer().object);
    this.#name.addEventListener("keyup", (event) => event.key === "Enter" && stage.canvas.focus());
    this.#name.onchange = () => {
      const name = this.#name.value;
      session.request(() => session.api.changeObject(id, { name })).then(() => editor.changed());
    };
    this.#part(".differs button").onclick = () => {
      const [{ dots }, modelsDots] = [layer(), dotsOfModel(layer())];
      editor.commit({ layers: [{ object: id, remove: without(dots, modelsDots), add: without(modelsDots, dots) }] });
    };
    this.#slider.oninput = () => {
      this.#sliding ??= this.#eagerness(layer());
      editor.preview([this.#sliding.changeTo(this.#slider.valueAsNumber)]);
    };
    this.#slider.onchange = this.#slider.onpointerup = () => {
      const change = this.#sliding?.changeTo(this.#slider.valueAsNumber);
      if (change) editor.commit({ layers: [change] });
      this.#sliding = null;
    };
  }

  /** @param {Layer} layer */
  render(layer) {
    const { object, dots, suggestion, isWaiting, isCorrected } = layer;
    const [isActive, { isChecked }] = [layer === this.editor.active, this.editor];
    this.element.classList.toggle("is-active", isActive);
    Object.assign(this.#part(".swatch"), { ariaLabel: `Edit ${object.name}`, ariaPressed: String(isActive) });
    if (document.activeElement !== this.#name) this.#name.value = object.name;
    const hasCount = !isWaiting && (isCorrected || suggestion);
    setText(this.#part(".count"), hasCount ? number(dots.length) : "–");
    setText(this.#part(".method"), methodOf(object));

    const open = hasCount && !isChecked ? suggestion : null;
    showText(this.#part(".range"), open && !isCorrected && !open.reason ? `likely ${span(open)}` : "");
    showText(this.#part(".reason"), open?.reason && `Look closely. ${sentence(open.reason)}`);
    this.#part(".differs").hidden = !(open && isCorrected);
    setText(this.#part(".differs span"), `Your dots are kept. The model finds ${number(open?.count ?? 0)}.`);

    if (!isActive || this.#sliding) return;
    const { level, most } = this.#eagerness(layer);
    this.#part(".eagerness").hidden = isChecked || Boolean(open && !most);
    Object.assign(this.#slider, { max: most, value: level, disabled: !open || !most });
  }

  /** @param {Layer} layer */
  #eagerness(layer) {
    return eagernessOf(layer, this.editor.photo.state?.content ?? "");
  }

  /** @param {string} selector */
  #part(selector) {
    return find(selector, HTMLElement, this.element);
  }
}

/** @param {Layer} layer */
const dotsOfModel = ({ suggestion }) => suggestion?.candidates.slice(0, suggestion.count) ?? [];
