"""NIfTI headers and orientations are read as nibabel reads them."""

import itertools

import nibabel as nib
import numpy as np
import pytest
from nibabel.orientations import io_orientation
from scipy.spatial.transform import Rotation

from evaluation.common.grids import axis_directions
from evaluation.intake import open_bundle
from evaluation.intake.imaging import nifti_fields
from evaluation.intake.imaging.nifti import open_volume
from tests.support.files import nifti, write

LAYOUTS = list(itertools.product((nib.Nifti1Header, nib.Nifti2Header), "<>"))


def affines():
    """Yield all 48 orientations along the axes, and oblique ones."""
    random = np.random.default_rng(0)
    aligned = [
        np.eye(3)[list(order)] * signs
        for order in itertools.permutations(range(3))
        for signs in itertools.product((1, -1), repeat=3)
    ]
    oblique = Rotation.from_quat(random.normal(size=(40, 4))).as_matrix() * random.choice([1, -1], (40, 1, 1))
    for rotation in (*aligned, *oblique):
        yield nib.affines.from_matvec(rotation * random.uniform(0.3, 5, 3), random.normal(0, 100, 3))


def fields_of(header):
    return np.frombuffer(header.binaryblock, nifti_fields.LAYOUTS[header.binaryblock[:4]])[0]


@pytest.mark.parametrize(("version", "order"), LAYOUTS)
def test_both_orientation_matrices_equal_nibabels(version, order):
    for affine in affines():
        header = version(endianness=order)
        header.set_qform(affine)
        header.set_sform(affine)
        fields = fields_of(header)
        np.testing.assert_array_equal(nifti_fields.sform(fields), header.get_sform())
        np.testing.assert_allclose(nifti_fields.qform(fields), header.get_qform(), rtol=0, atol=1e-15)


@pytest.mark.parametrize(("field", "value"), [("quatern_b", 1.01), ("pixdim", [1, 1, -1, 1, 1, 1, 1, 1])])
def test_an_impossible_qform_is_no_orientation(field, value):
    header = nib.Nifti1Header()
    header[field] = value
    assert nifti_fields.qform(fields_of(header)) is None


@pytest.mark.parametrize(("version", "order"), LAYOUTS)
def test_every_field_lies_where_nibabel_has_it(version, order):
    header = version(endianness=order)
    layout = nifti_fields.LAYOUTS[header.binaryblock[:4]]
    first_of = {"quatern": "quatern_b", "qoffset": "qoffset_x", "srow": "srow_x"}
    for name, (dtype, offset) in layout.fields.items():
        expected, expected_offset = header.structarr.dtype.fields[first_of.get(name, name)]
        assert (dtype.base, offset) == (expected.base, expected_offset), name


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("name", nifti_fields.REAL_TYPES.values())
def test_each_data_type_is_read_in_both_byte_orders(tmp_path, name, order):
    voxels = np.arange(24).reshape(2, 3, 4).astype(name)
    path = write(tmp_path / "a.nii", nifti(voxels, header=nib.Nifti1Header(endianness=order)))
    with open_bundle(path) as files, open_volume(files, "a.nii") as volume:
        assert volume.header.dtype == np.dtype(name).newbyteorder(order)
        [rows] = volume.rows(np.empty(1_000, np.uint8))
    np.testing.assert_array_equal(rows.view(volume.header.dtype).reshape(4, 3, 2).T, voxels)


@pytest.mark.parametrize("shear", [0, 0.4])
def test_the_directions_of_the_axes_equal_nibabels(shear):
    for affine in affines():
        affine[:3, 0] += shear * affine[:3, 1]
        assert axis_directions(affine) == [(axis, sign > 0) for axis, sign in io_orientation(affine)]
    assert axis_directions(np.diag([1.0, 1, 0, 1])) is None
