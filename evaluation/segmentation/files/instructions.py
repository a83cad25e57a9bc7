"""Tell participants how to name and save their label maps, with the task's own case ids and format."""

from evaluation.contract import Manifest
from evaluation.segmentation.files.formats import format_of_case, prediction_name
from evaluation.segmentation.files.settings import FileSettings

_EXAMPLE_CASES = 2


def submission_notes(manifest: Manifest, settings: FileSettings) -> str:
    """Describe the files of a submission to this task, as a paragraph of Markdown."""
    # A backtick in a case id would end the code span.
    names = [prediction_name(case).replace("`", "'") for case in manifest.cases[:_EXAMPLE_CASES]]
    example = " and ".join(f"`{name}`" for name in names)
    sentences = [f"Name the files like {example}."]
    if not format_of_case(manifest.cases[0]).is_picture:
        sentences.append("NIfTI, MetaImage and NRRD files are all accepted.")
        if settings.other_grid == "resample":
            sentences.append("A prediction on another grid is resampled by its position in the scanner.")
    elif settings.png_threshold is None:
        sentences.append("Save each as a grey or palette PNG of its image's size, with the labels as values.")
    else:
        sentences.append(
            "Save each as an 8-bit grey PNG of its image's size. "
            f"Pixels above {settings.png_threshold} are foreground, so use 0 and 255."
        )
    return " ".join(sentences)
