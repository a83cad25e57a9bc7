"""Build the files that people upload."""

import gzip
import io
import tarfile
import zipfile

import nibabel as nib
import numpy as np


def nifti(voxels, affine=None, *, image=nib.Nifti1Image, edit=None, header=None):
    """Return the bytes of a .nii file. `edit` changes the image before it is written."""
    made = image(voxels, np.eye(4) if affine is None else affine, header, dtype=voxels.dtype)
    if edit:
        edit(made)
    return made.to_bytes()


def patched(data, **fields):
    """Return a NIfTI-1 file with header fields overwritten, which nibabel would correct on saving."""
    header = nib.Nifti1Header(data[:348], check=False)
    for name, value in fields.items():
        header[name] = value
    return header.binaryblock + data[348:]


def gz(data):
    return gzip.compress(data, 1, mtime=0)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return out.getvalue()


def tarred(files, *extra, format=tarfile.PAX_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=format) as archive:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
        for info in extra:
            archive.addfile(info)
    return out.getvalue()


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def write_folder(folder, files):
    for name, data in files.items():
        write(folder / name, data)
    return folder


def read_folder(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in sorted(folder.rglob("*")) if p.is_file()}
