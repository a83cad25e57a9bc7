// Colour and compare label maps. A map is a typed array in its file's order, in which x varies fastest.
//
// The worst slice is found here, from the maps that the reader was sent, so it cannot reveal anything more.

const MAX_LABEL = 65535;
// A palette starts with these entries. The differences have the colours of the key on the page.
const FIXED_COLOURS = ["#000000", "#ffd21f", "#2f9bff", "#ff4fd8", "#9aa4a8", "#ffffff"];
const [ONLY_OUTLINED, ONLY_FILLED, OTHER_LABEL, IGNORED, WHITE] = [1, 2, 3, 4, 5];

/** Turns label maps into indexes of a palette, for all structures or for the chosen one. */
export class Painter {
  constructor(labels, ignored) {
    this.labels = labels;
    this.ignored = ignored;
    this.colours = [...new Set([...FIXED_COLOURS, ...Object.values(labels).map((label) => label.colour)])];
    this.choose(null);
  }

  /** Show only the structure that consists of these labels, or all structures for null. */
  choose(members) {
    this.colourOf = new Uint8Array(MAX_LABEL + 1);
    // Two voxels agree if they have the same class. Within a chosen region, all labels are one class.
    this.classOf = new Uint16Array(MAX_LABEL + 1);
    for (const label of members ?? Object.keys(this.labels)) {
      this.colourOf[label] = this.colours.indexOf(this.labels[label].colour);
      this.classOf[label] = members ? 1 : label;
    }
    if (this.ignored !== null) this.colourOf[this.ignored] = IGNORED;
  }

  /** Return the palette as one of NiiVue's colour maps. */
  colourMap() {
    const channel = (start) => this.colours.map((colour) => parseInt(colour.slice(start, start + 2), 16));
    const I = [...this.colours.keys()];
    return { R: channel(1), G: channel(3), B: channel(5), A: I.map((index) => (index ? 255 : 0)), I };
  }

  coloured(map) {
    const { colourOf } = this;
    const indexes = new Uint8Array(map.length);
    for (let i = 0; i < map.length; i++) indexes[i] = colourOf[map[i]];
    return indexes;
  }

  white(map) {
    const { classOf } = this;
    const indexes = new Uint8Array(map.length);
    for (let i = 0; i < map.length; i++) if (classOf[map[i]]) indexes[i] = WHITE;
    return indexes;
  }

  /** Colour the voxels in which two maps differ. Those that the ground truth ignores never differ. */
  differences(filled, outlined) {
    const { classOf, ignored } = this;
    const indexes = new Uint8Array(filled.length);
    for (let i = 0; i < filled.length; i++) {
      const one = classOf[filled[i]];
      const other = classOf[outlined[i]];
      if (one === other || filled[i] === ignored || outlined[i] === ignored) continue;
      indexes[i] = one === 0 ? ONLY_OUTLINED : other === 0 ? ONLY_FILLED : OTHER_LABEL;
    }
    return indexes;
  }
}

/**
 * Find, on each axis, the slice with the most voxels that are not 0. Ties take the middle one.
 * Return its index and its count for each axis, or null if every voxel is 0.
 */
export function fullestSlices(voxels, [nx, ny, nz]) {
  const [alongX, alongY, alongZ] = [nx, ny, nz].map((side) => new Uint32Array(side));
  for (let z = 0, i = 0; z < nz; z++) {
    for (let y = 0; y < ny; y++) {
      for (let x = 0; x < nx; x++, i++) {
        if (!voxels[i]) continue;
        alongX[x]++;
        alongY[y]++;
        alongZ[z]++;
      }
    }
  }
  const slices = [alongX, alongY, alongZ].map((counts) => {
    const count = Math.max(...counts);
    const ties = [...counts.keys()].filter((index) => counts[index] === count);
    return { index: ties[Math.floor(ties.length / 2)], count };
  });
  return slices[0].count ? slices : null;
}
