// Draw a scan, a filled label map and an outlined one with NiiVue.
//
// Planes are numbered by the patient's axis that runs through them: 0 is sagittal, 1 coronal and 2 axial.
// Slices are numbered as in the case's files, whichever way those run.

import { Failure } from "./loading.js";

const { DRAG_MODE, SLICE_TYPE, Niivue, NVImage } = niivue;
const SLICE_TYPES = [SLICE_TYPE.SAGITTAL, SLICE_TYPE.CORONAL, SLICE_TYPE.AXIAL];
const NIFTI_UINT8 = 2;
const CROSS_PERCENT = 0.4; // The width of the cross's lines, as a share of the volume's width.

export function requireWebGL2() {
  const gl = document.createElement("canvas").getContext("webgl2");
  if (!gl) {
    throw new Failure(
      "The image browser needs WebGL2, which this web browser lacks or has turned off. " +
        "Turn on its hardware acceleration, or use a current Firefox, Chrome, Edge or Safari.",
    );
  }
  gl.getExtension("WEBGL_lose_context")?.loseContext();
}

/** Return an empty volume of bytes on the grid of another. */
function emptyLike(volume) {
  const copy = new NVImage();
  copy.hdr = { ...volume.hdr, datatypeCode: NIFTI_UINT8, numBitsPerVoxel: 8, scl_slope: 1, scl_inter: 0 };
  copy.img = new Uint8Array(volume.img.length);
  copy.calculateRAS();
  Object.assign(copy, { cal_min: 0, cal_max: 1, robust_min: 0, robust_max: 1 });
  return copy;
}

/** Return a colour map with lighter colours, so that an outline stands out on a fill of the same label. */
function paler({ R, G, B, ...rest }) {
  const lighten = (channel) => channel.map((value) => Math.round(value + 0.45 * (255 - value)));
  return { R: lighten(R), G: lighten(G), B: lighten(B), ...rest };
}

export class Viewer {
  #stale = new Set();
  #showsCross = false;

  /** Create a viewer for the grid of the volume `grid`. Without a `scan`, the background is black. */
  static async create(canvas, { grid, scan, colourMap, isOriented, onMove }) {
    const nv = new Niivue({
      isRadiologicalConvention: true,
      sagittalNoseLeft: true,
      isNearestInterpolation: true,
      isOrientationTextVisible: isOriented,
      fontColor: [0.85, 0.88, 0.89, 1],
      fontSizeScaling: 0,
      fontMinPx: 14,
      crosshairColor: [0.4, 0.78, 0.8, 0.7],
      crosshairWidthUnit: "percent",
      dragAndDropEnabled: false,
      dragMode: DRAG_MODE.crosshair,
      mouseEventConfig: {
        leftButton: { primary: DRAG_MODE.crosshair, withShift: DRAG_MODE.pan },
        rightButton: DRAG_MODE.pan,
        centerButton: DRAG_MODE.pan,
      },
      touchEventConfig: { singleTouch: DRAG_MODE.crosshair, doubleTouch: DRAG_MODE.pan },
      maxDrawUndoBitmaps: 0,
      loadingText: "",
      logLevel: "error",
    });
    await nv.attachToCanvas(canvas, false);
    const viewer = new Viewer(nv, scan ?? emptyLike(grid), colourMap);
    nv.onLocationChange = (location) => onMove(SLICE_TYPES.indexOf(location.axCorSag));
    return viewer;
  }

  constructor(nv, background, colourMap) {
    this.nv = nv;
    this.background = background;
    this.shape = background.hdr.dims.slice(1, 4);
    if (Math.max(...this.shape) > nv.gl.getParameter(nv.gl.MAX_3D_TEXTURE_SIZE)) {
      throw new Failure("This case is too large for this device's graphics. Try another computer.");
    }
    this.fill = emptyLike(background);
    this.fill.setColormapLabel(colourMap);
    // NiiVue can outline only its drawing layer, so the outlined map is a drawing that is nearly clear inside.
    this.outline = emptyLike(background);
    nv.drawLut = niivue.cmapper.makeDrawLut(paler(colourMap));
    nv.drawOpacity = 0.004;
    nv.drawRimOpacity = 1;
  }

  /** Hand the volumes to NiiVue. Call `setWindow` before this, so that the scan is coloured only once. */
  open() {
    // `addVolume` would colour the scan again for each volume, which takes seconds without a graphics card.
    Object.assign(this.nv, { volumes: [this.background, this.fill], back: this.background, overlays: [this.fill] });
    this.nv.updateGLVolume();
  }

  /** Show two arrays of palette indexes. Either may be null. */
  showLabels(filled, outlined) {
    this.fill.img = filled ?? new Uint8Array(this.fill.img.length);
    this.outline.img = outlined ?? new Uint8Array(this.fill.img.length);
    this.nv.loadDrawing(this.outline);
    this.#refresh(this.fill);
  }

  setOpacity(opacity) {
    this.nv.overlayAlphaShader = opacity;
    this.nv.drawScene();
  }

  setWindow(level, width) {
    // NiiVue returns to the robust range on a double click, so that is kept the same.
    this.background.cal_min = this.background.robust_min = level - width / 2;
    this.background.cal_max = this.background.robust_max = level + width / 2;
    this.#refresh(this.background);
  }

  /** Have NiiVue colour a volume again before the next frame. That is slow, so several changes share it. */
  #refresh(volume) {
    const { nv } = this;
    if (!nv.volumes.includes(volume) || this.#stale.has(volume)) return;
    this.#stale.add(volume);
    requestAnimationFrame(() => {
      this.#stale.delete(volume);
      nv.refreshLayers(volume, nv.volumes.indexOf(volume));
      nv.drawScene();
    });
  }

  /** Show one plane, or all three for null. */
  setPlane(plane) {
    const tile = (shown, position) => ({ sliceType: SLICE_TYPES[shown], position });
    const three = [tile(2, [0, 0, 0.62, 1]), tile(1, [0.625, 0, 0.375, 0.495]), tile(0, [0.625, 0.505, 0.375, 0.495])];
    // The cross says where the other planes cut, so a single plane needs none.
    this.#showsCross = plane === null;
    this.#sizeCross(this.nv.scene.pan2Dxyzmm[3]);
    this.nv.setCustomLayout(plane === null ? three : [tile(plane, [0, 0, 1, 1])]);
  }

  /** Magnify the picture around the cross. */
  setZoom(zoom) {
    const [centre, cross] = [[0.5, 0.5, 0.5], this.nv.scene.crosshairPos].map((at) => this.nv.frac2mm(at));
    const pan = [0, 1, 2].map((axis) => (zoom > 1 ? centre[axis] - zoom * cross[axis] : 0));
    this.#sizeCross(zoom);
    this.nv.setPan2Dxyzmm([...pan, zoom]);
  }

  #sizeCross(zoom) {
    this.nv.opts.crosshairWidth = this.#showsCross ? CROSS_PERCENT / zoom : 0;
  }

  /** Return the axis of the files that runs through a plane. */
  axisOf(plane) {
    return Math.abs(this.background.permRAS[plane]) - 1;
  }

  /** The voxel under the cross, as indexes of the files' three axes. */
  get position() {
    const inPatientOrder = this.nv.frac2vox(this.nv.scene.crosshairPos);
    const position = [];
    for (const plane of [0, 1, 2]) position[this.axisOf(plane)] = this.#turn(plane, inPatientOrder[plane]);
    return position;
  }

  set position(position) {
    const inPatientOrder = [0, 1, 2].map((plane) => this.#turn(plane, position[this.axisOf(plane)]));
    this.nv.scene.crosshairPos = this.nv.vox2frac(inPatientOrder);
    this.nv.drawScene();
  }

  /** Convert a slice's index between the files' direction and the patient's, keeping it inside the volume. */
  #turn(plane, index) {
    const last = this.shape[this.axisOf(plane)] - 1;
    const inside = Math.max(0, Math.min(index, last));
    return this.background.permRAS[plane] < 0 ? last - inside : inside;
  }
}
