"""The fields of NIfTI-1 and NIfTI-2 headers that describe the voxels, and their two orientation matrices.

nibabel could read these, but importing it takes as long as scoring ten scans. The tests compare with it.
"""

import struct

import numpy as np
from numpy.typing import NDArray

# Each field's type and position in bytes: first in NIfTI-1, and then in NIfTI-2.
_FIELDS = {
    "magic": (("S4", 344), ("S4", 4)),
    "dim": (("8i2", 40), ("8i8", 16)),
    "datatype": (("i2", 70), ("i2", 12)),
    "pixdim": (("8f4", 76), ("8f8", 104)),
    "vox_offset": (("f4", 108), ("i8", 168)),
    "scl_slope": (("f4", 112), ("f8", 176)),
    "scl_inter": (("f4", 116), ("f8", 184)),
    "xyzt_units": (("u1", 123), ("i4", 500)),
    "qform_code": (("i2", 252), ("i4", 344)),
    "sform_code": (("i2", 254), ("i4", 348)),
    "quatern": (("3f4", 256), ("3f8", 352)),
    "qoffset": (("3f4", 268), ("3f8", 376)),
    "srow": (("(3,4)f4", 280), ("(3,4)f8", 400)),
}

# A header opens with its own size, which tells the version and the byte order.
LAYOUTS: dict[bytes, np.dtype[np.void]] = {
    struct.pack(f"{order}i", size): np.dtype(
        {
            "names": list(_FIELDS),
            "formats": [versions[version][0] for versions in _FIELDS.values()],
            "offsets": [versions[version][1] for versions in _FIELDS.values()],
            "itemsize": size,
        }
    ).newbyteorder(order)
    for version, size in enumerate((348, 540))
    for order in ("<", ">")
}

# By the code in the field `datatype`.
REAL_TYPES = {
    2: "uint8",
    4: "int16",
    8: "int32",
    16: "float32",
    64: "float64",
    256: "int8",
    512: "uint16",
    768: "uint32",
    1024: "int64",
    1280: "uint64",
}
OTHER_TYPES = {
    0: "none",
    1: "binary",
    32: "complex64",
    128: "RGB",
    255: "all",
    1536: "float128",
    1792: "complex128",
    2048: "complex256",
    2304: "RGBA",
}


def sform(fields: np.void) -> NDArray[np.float64]:
    """Return the matrix from voxel indexes to world coordinates that a header stores row by row."""
    affine = np.eye(4)
    affine[:3] = fields["srow"]
    return affine


def qform(fields: np.void) -> NDArray[np.float64] | None:
    """Build the matrix from voxel indexes to world coordinates that a header stores as a quaternion.

    Return None if the quaternion is no rotation, or if a voxel size is negative.
    """
    handedness, *steps = fields["pixdim"][:4].tolist()
    b, c, d = fields["quatern"].astype(np.longdouble)
    # The header leaves out a, since the quaternion has the length 1. For a half turn, a is only rounding.
    a_squared = 1 - (b * b + c * c + d * d)
    if abs(a_squared) < 3 * np.finfo(fields["quatern"].dtype).eps:
        a_squared = np.longdouble(0)
    if a_squared < 0 or any(step < 0 for step in steps):
        return None
    a, scale = np.sqrt(a_squared), 2 / (a_squared + b * b + c * c + d * d)
    change = [
        [-(c * c + d * d), b * c - a * d, b * d + a * c],
        [b * c + a * d, -(b * b + d * d), c * d - a * b],
        [b * d - a * c, c * d + a * b, -(b * b + c * c)],
    ]
    if handedness < 0:  # The standard reads 0 as 1.
        steps[2] = -steps[2]
    affine = np.eye(4)
    affine[:3, :3] = (np.eye(3) + scale * np.array(change)) * steps + 0.0  # The sum turns -0 into 0.
    affine[:3, 3] = fields["qoffset"]
    return affine
