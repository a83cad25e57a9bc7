// Start the image browser: load the images that the page names, draw them, and say what is missing or wrong.

import { Controls } from "./controls.js";
import { Painter } from "./labels.js";
import { Failure, fetchImage } from "./loading.js";
import { Viewer, requireWebGL2 } from "./viewer.js";

const page = JSON.parse(document.getElementById("image-browser-data").textContent);
const form = document.getElementById("image-browser");
const canvas = form.querySelector("canvas");
const curtain = form.querySelector(".curtain");

function say(message) {
  const status = curtain.querySelector("[role=status]");
  if (status.textContent !== message) status.textContent = message; // A screen reader reads each change.
}

function fail(message) {
  say(message);
  form.dataset.state = "failed";
  for (const group of form.querySelectorAll("fieldset")) group.disabled = true;
}

function note(message) {
  const paragraph = Object.assign(document.createElement("p"), { className: "note", textContent: message });
  document.getElementById("absences").append(paragraph);
}

async function start() {
  requireWebGL2();
  const images = {};
  for (const [layer, url] of Object.entries(page.urls)) {
    const { image, absence } = await fetchImage(url, say);
    if (image) images[layer] = image;
    else note(layer === "other" ? `The other submission is not shown. ${absence}` : absence);
  }
  const [grid, ...others] = Object.values(images);
  if (!grid) throw new Failure("This case has nothing to show.");
  if (others.some(({ hdr }) => String(hdr.dims) !== String(grid.hdr.dims))) {
    throw new Failure("The ground truth was replaced while the images were loading.");
  }
  canvas.addEventListener("webglcontextlost", () =>
    fail("The device's graphics stopped, perhaps for lack of memory. Close other tabs, or try another computer."),
  );
  const painter = new Painter(page.labels, page.ignored);
  const viewer = await Viewer.create(canvas, {
    grid,
    scan: images.scan,
    colourMap: painter.colourMap(),
    isOriented: page.isOriented,
    onMove: (plane) => controls.moved(plane),
  });
  const controls = new Controls(form, { viewer, painter, images, parts: page.parts, is2d: page.is2d });
  if (form.dataset.state === "failed") return;
  for (const group of form.querySelectorAll("fieldset")) group.disabled = false;
  form.dataset.state = "ready";
  if (location.hash === "#picture") canvas.focus();
}

form.addEventListener("submit", (event) => event.preventDefault());
form.elements.retry.addEventListener("click", () => location.reload());
start().catch((error) => {
  fail(error instanceof Failure ? error.message : "The images could not be loaded or drawn.");
  if (!(error instanceof Failure)) throw error;
});
