// Connect the image browser's controls and keys to its viewer.

import { fullestSlice } from "./labels.js";
import { windowsOf } from "./windows.js";

const AXIAL = 2;
const REMEMBERED = ["plane", "differences", "opacity", "window"]; // These stay as they are from case to case.
const SLICE_STEPS = { ArrowUp: 1, ArrowRight: 1, ArrowDown: -1, ArrowLeft: -1, PageUp: 10, PageDown: -10 };
const PLANE_KEYS = { a: "2", c: "1", s: "0", t: "" };
const number = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

export class Controls {
  /** `images` has the volumes that were loaded: any of scan, prediction, truth and other. */
  constructor(form, { viewer, painter, images, parts, is2d }) {
    Object.assign(this, { form, fields: form.elements, viewer, painter, images, parts, is2d });
    this.activePlane = AXIAL; // The plane that the keys scroll through.
    this.#offerWhatLoaded();
    this.#recall();
    form.addEventListener("input", ({ target: field }) => {
      if (REMEMBERED.includes(field.name)) remember(field.name, field.type === "checkbox" ? field.checked : field.value);
      this.#apply(field);
    });
    this.fields.worst.addEventListener("click", () => this.#goToWorst());
    // NiiVue has keys of its own, for views that this page does not offer, so it gets none.
    const screen = form.querySelector(".screen");
    screen.addEventListener("keydown", (event) => this.#press(event), { capture: true });
    screen.addEventListener("keyup", (event) => event.stopPropagation(), { capture: true });

    if (images.scan) this.#offerWindows();
    viewer.open();
    for (const name of ["plane", "opacity", "fill"]) this.#apply(this.fields[name]);
    this.#goToWorst();
  }

  /** Show where the cross is now, after the reader has moved it in a plane, or in -1 for none. */
  moved(plane) {
    if (plane >= 0) this.activePlane = plane;
    const { position, shape } = this.viewer;
    for (const slider of this.form.querySelectorAll("[data-plane]")) {
      const axis = this.viewer.axisOf(Number(slider.dataset.plane));
      slider.max = shape[axis];
      slider.value = position[axis] + 1;
      slider.nextElementSibling.textContent = `${slider.value} of ${slider.max}`;
    }
    const voxel = position[0] + shape[0] * (position[1] + shape[1] * position[2]);
    for (const cell of this.form.querySelectorAll("[data-at-cross]")) {
      cell.textContent = this.#describe(cell.dataset.atCross, voxel);
    }
  }

  #describe(layer, voxel) {
    const { img, hdr } = this.images[layer];
    if (layer === "scan") return number.format(img[voxel] * hdr.scl_slope + hdr.scl_inter) + (this.isCT ? " HU" : "");
    if (img[voxel] === this.painter.ignored) return "ignored";
    return this.painter.labels[img[voxel]]?.name ?? "background";
  }

  #offerWhatLoaded() {
    for (const element of this.form.querySelectorAll("[data-needs]")) {
      if (!this.images[element.dataset.needs]) element.remove();
    }
    const { fill, outline } = this.fields;
    fill.value = this.images.prediction ? "prediction" : "";
    outline.value = ["other", "truth"].find((layer) => this.images[layer]) ?? "";
    if (this.is2d || matchMedia("(max-width: 40rem)").matches) this.fields.plane.value = AXIAL;
  }

  #recall() {
    const { plane, differences, opacity } = this.fields;
    if (!this.is2d) plane.value = recalled("plane") ?? plane.value;
    differences.checked = recalled("differences") === "true";
    opacity.value = recalled("opacity") ?? opacity.value;
  }

  #offerWindows() {
    const { isCT, windows } = windowsOf(this.images.scan, this.is2d);
    Object.assign(this, { isCT, windows });
    const { window: choice, level, width } = this.fields;
    choice.prepend(...windows.map(({ name }) => new Option(name)));
    level.min = Math.min(...windows.map((each) => each.level - each.width / 2));
    level.max = Math.max(...windows.map((each) => each.level + each.width / 2));
    width.max = level.max - level.min;
    width.min = width.max / 1000;
    choice.value = (windows.find(({ name }) => name === recalled("window")) ?? windows[0]).name;
    this.#applyWindow(choice);
  }

  #apply(field) {
    const { viewer, fields } = this;
    if (field.dataset.plane) return this.#goToSlice(Number(field.dataset.plane), field.value - 1);
    switch (field.name) {
      case "plane":
        this.activePlane = field.value ? Number(field.value) : AXIAL;
        return viewer.setPlane(field.value ? this.activePlane : null);
      case "zoom":
        return viewer.setZoom(fields.zoom.valueAsNumber);
      case "opacity":
        return viewer.setOpacity(field.valueAsNumber);
      case "window":
      case "level":
      case "width":
        return this.#applyWindow(field);
      case "structure":
        this.painter.choose(this.parts[field.value] ?? null);
        this.#paint();
        return this.#goToWorst();
      case "fill":
      case "outline":
      case "differences":
        return this.#paint();
    }
  }

  #applyWindow(changed) {
    const { window: choice, level, width } = this.fields;
    if (changed !== choice) choice.value = "";
    const preset = this.windows.find(({ name }) => name === choice.value);
    if (preset) [level.value, width.value] = [preset.level, preset.width];
    for (const slider of [level, width]) slider.nextElementSibling.textContent = number.format(slider.value);
    this.viewer.setWindow(level.valueAsNumber, width.valueAsNumber);
  }

  /** Return the filled and the outlined label map, and whether they are two different ones. */
  #maps() {
    const [filled, outlined] = [this.fields.fill, this.fields.outline].map(({ value }) => this.images[value]?.img);
    return { filled, outlined, isPair: Boolean(filled && outlined) && filled !== outlined };
  }

  #paint() {
    const { fields, painter, viewer } = this;
    const { filled, outlined, isPair } = this.#maps();
    const showsDifferences = isPair && fields.differences.checked;
    if (showsDifferences) viewer.showLabels(painter.differences(filled, outlined), painter.white(outlined));
    else viewer.showLabels(filled && painter.coloured(filled), outlined && painter.coloured(outlined));
    fields.differences.closest("label").hidden = !isPair;
    fields.worst.textContent = isPair ? "Worst slice" : "Largest slice";
    fields.found.value = "";
    this.form.querySelector(".key").hidden = !showsDifferences;
    for (const name of this.form.querySelectorAll("[data-name-of]")) {
      name.textContent = fields[name.dataset.nameOf].selectedOptions[0].text.toLowerCase();
    }
  }

  #goToWorst() {
    const { painter, viewer, fields } = this;
    const { filled, outlined, isPair } = this.#maps();
    const shown = filled ?? outlined;
    const axis = viewer.axisOf(this.activePlane);
    const worst = isPair && fullestSlice(painter.differences(filled, outlined), viewer.shape, axis);
    const found = worst || (shown && fullestSlice(painter.white(shown), viewer.shape, axis));
    if (found) viewer.position = found.position;
    if (worst) {
      const noun = this.is2d ? "pixel" : "voxel";
      const differ = worst.count === 1 ? `1 ${noun} differs` : `${worst.count.toLocaleString("en")} ${noun}s differ`;
      const plane = this.form.querySelector(`label[for=slice-${this.activePlane}]`)?.textContent.toLowerCase();
      fields.found.value = plane ? `${differ} in ${plane} slice ${worst.position[axis] + 1}.` : `${differ}.`;
    } else if (found) {
      fields.found.value = isPair ? "The two agree everywhere." : "";
    } else {
      fields.found.value = shown ? "Nothing is labelled." : "";
    }
    viewer.setZoom(fields.zoom.valueAsNumber);
    this.moved(-1);
  }

  #goToSlice(plane, index) {
    const { position } = this.viewer;
    position[this.viewer.axisOf(plane)] = index;
    this.viewer.position = position;
    this.moved(plane);
  }

  #press(event) {
    event.stopPropagation();
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { fields, viewer, activePlane } = this;
    const key = event.key.toLowerCase();
    if (event.key in SLICE_STEPS) {
      this.#goToSlice(activePlane, viewer.position[viewer.axisOf(activePlane)] + SLICE_STEPS[event.key]);
    } else if (key in PLANE_KEYS && !this.is2d) {
      fields.plane.value = PLANE_KEYS[key];
      fields.plane.dispatchEvent(new Event("input", { bubbles: true }));
    } else if (key === "x") {
      [fields.fill.value, fields.outline.value] = [fields.outline.value, fields.fill.value];
      this.#paint();
    } else if (key === "w") {
      this.#goToWorst();
    } else if (key === "d") {
      fields.differences.click();
    } else if (key === "n" || key === "p") {
      const link = document.querySelector(key === "n" ? "a[rel=next]" : "a[rel=prev]");
      if (link) location.assign(`${link.href}#picture`);
    } else {
      return;
    }
    event.preventDefault();
  }
}

// A browser that is set to keep no site data refuses its storage. The defaults then apply to each case.
function recalled(name) {
  try {
    return sessionStorage.getItem(`image-browser ${name}`);
  } catch {
    return null;
  }
}

function remember(name, value) {
  try {
    sessionStorage.setItem(`image-browser ${name}`, value);
  } catch {}
}
