// Choose the range of a scan's values that is shown from black to white.

const AIR_HU = -500; // Only a CT reaches below it.
const SAMPLE_SIZE = 200000;
const CT_WINDOWS = [
  { name: "Soft tissue", level: 40, width: 400 },
  { name: "Liver", level: 60, width: 160 },
  { name: "Lung", level: -600, width: 1500 },
  { name: "Bone", level: 400, width: 1800 },
  { name: "Brain", level: 40, width: 80 },
];

const between = (name, low, high) => ({ name, level: (low + high) / 2, width: high - low || 1 });

/** Return whether a scan is a CT, and the windows that suit it, with the default first. */
export function windowsOf(scan, isPicture) {
  // An odd step does not keep to the same columns of an image whose width is a power of two.
  const step = Math.floor(scan.img.length / SAMPLE_SIZE) | 1;
  const sample = Float64Array.from(
    { length: Math.ceil(scan.img.length / step) },
    (_, i) => scan.img[i * step] * scan.hdr.scl_slope + scan.hdr.scl_inter,
  ).sort();
  const percentile = (share) => sample[Math.round(share * (sample.length - 1))];
  const automatic = between("Automatic", percentile(0.01), percentile(0.995));
  const whole = between("Whole range", scan.global_min, scan.global_max);
  if (percentile(0.01) < AIR_HU) return { isCT: true, windows: [...CT_WINDOWS, automatic, whole] };
  const isPhotograph = isPicture && scan.img instanceof Uint8Array;
  return { isCT: false, windows: isPhotograph ? [between("As saved", 0, 255), automatic] : [automatic, whole] };
}
