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

  /** Return the palette as a colour map for NiiVue. */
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
 * Find the slice along `axis` with the most voxels that are not 0, or return null if there is no such voxel.
 * Return their `count`, and the `position` of one of them: in the slice's fullest row and column.
 */
export function fullestSlice(voxels, shape, axis) {
  const [from, to] = [[0, 0, 0], [...shape]];
  let total;
  for (const each of [axis, (axis + 1) % 3, (axis + 2) % 3]) {
    const counts = countAlong(voxels, shape, each, from, to);
    const most = Math.max(...counts);
    const ties = [...counts.keys()].filter((index) => counts[index] === most);
    from[each] = ties[Math.floor(ties.length / 2)];
    to[each] = from[each] + 1;
    total ??= most;
  }
  return total ? { position: from, count: total } : null;
}

/** Count the voxels that are not 0 in each slice along `axis`, within the box between two corners. */
function countAlong(voxels, shape, axis, from, to) {
  const counts = new Uint32Array(shape[axis]);
  for (let z = from[2]; z < to[2]; z++) {
    for (let y = from[1]; y < to[1]; y++) {
      const row = shape[0] * (y + shape[1] * z);
      for (let x = from[0]; x < to[0]; x++) {
        if (voxels[row + x]) counts[axis === 0 ? x : axis === 1 ? y : z]++;
      }
    }
  }
  return counts;
}
