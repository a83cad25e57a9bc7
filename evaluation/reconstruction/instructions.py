"""Tell participants how to save their images for one task, and how these are scored."""

from evaluation import wording
from evaluation.contract import Case, Manifest
from evaluation.reconstruction.filenames import Family, family_of_case, prediction_name
from evaluation.reconstruction.settings import MAX_PSNR_DB, ReconstructionSettings

_VOLUME_EXAMPLE = """scan = nibabel.load(input_path)
nibabel.save(nibabel.Nifti1Image(prediction.astype("float32"), scan.affine), f"submission/{case}.nii.gz")"""
_HDF5_EXAMPLE = """with h5py.File(f"submission/{case}.h5", "w") as file:
    file.create_dataset("reconstruction", data=prediction.astype("float32"))"""


def task_notes(manifest: Manifest, settings: ReconstructionSettings) -> str:
    """Return Markdown on the files of a submission, with code that saves one, and on the scoring."""
    examples = {family_of_case(case): case for case in reversed(manifest.cases)}
    paragraphs = [_how_to_save(case, settings) for _, case in sorted(examples.items())]
    return "\n\n".join([*paragraphs, _how_it_is_scored(manifest, settings)])


def _how_to_save(case: Case, settings: ReconstructionSettings) -> str:
    match family_of_case(case):
        case Family.VOLUME:
            text, code = "NIfTI, MetaImage or NRRD, on the input scan's grid", _VOLUME_EXAMPLE
        case Family.HDF5:
            text = "HDF5, with one array `reconstruction` of slices × height × width"
            if settings.crop == "square":
                text += ". A slice may be larger than the ground truth's"
            code = _HDF5_EXAMPLE
        case Family.PNG:
            bits = case.details["bits"]
            text = (
                f"{'an RGB' if case.details['colour'] else 'a grey'} PNG of {bits} bits, at its input's size"
            )
            code = (
                f'pixels = prediction.round().clip(0, {255 if bits == 8 else 65535}).astype("uint{bits}")\n'
                'PIL.Image.fromarray(pixels).save(f"submission/{case}.png")'
            )
    name = wording.as_markdown(prediction_name(case))
    return f"Save each prediction as {text}. Name it like {name}.\n\n```python\n{code}\n```"


def _how_it_is_scored(manifest: Manifest, settings: ReconstructionSettings) -> str:
    sentences = ["Values are compared as they are, so undo any normalization."]
    if any(case.details["masked"] for case in manifest.cases):
        sentences.append("Only the voxels inside each case's mask are scored.")
    if settings.crop == "square":
        sentences.append("Only the central square of each slice is scored.")
    ends = {"below": settings.clip_min, "above": settings.clip_max}
    if clipped := [f"{side} {value:g}" for side, value in ends.items() if value is not None]:
        scope = "" if settings.clip_errors else " for PSNR and SSIM"
        sentences.append(f"Values {' and '.join(clipped)} are clipped{scope}.")
    if {"psnr", "ssim"}.intersection(settings.metrics):
        sentences.append(f"The data range is {_data_range(settings)}.")
    if "ssim" in settings.metrics:
        where = "in each slice" if settings.ssim_window == "2d" else "in 3D"
        sentences.append(f"SSIM is scikit-image's, and is computed {where} for a volume.")
        if settings.shift_negative:
            lowest = "the ground truth's minimum" if settings.clip_min is None else "the lower clipping bound"
            sentences.append(f"If {lowest} is negative, it is subtracted from both images for SSIM.")
    if "psnr" in settings.metrics:
        sentences.append(f"A case's PSNR is at most {MAX_PSNR_DB:g} dB.")
    return " ".join(sentences)


def _data_range(settings: ReconstructionSettings) -> str:
    """Say which data range PSNR and SSIM use, so that teams can compute the same on their own data."""
    own_range = "each ground truth's maximum less its minimum"
    if settings.data_range is not None:
        return f"{settings.data_range:g}"
    if settings.data_range_from != "auto":
        return own_range if settings.data_range_from == "range" else "each ground truth's maximum"
    if settings.clip_min is not None and settings.clip_max is not None:
        return f"{settings.clip_max - settings.clip_min:g}"
    return f"255 for an 8-bit PNG, and otherwise {own_range}"
