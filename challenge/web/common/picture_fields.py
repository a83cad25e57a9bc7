"""The form field with which a picture is uploaded."""

from django import forms

from challenge.domain.common import picture_files
from evaluation import wording

# picture-input.js uses the limit to refuse a large file before it is sent.
INPUT_ATTRIBUTES = {
    "accept": "image/png,image/jpeg,image/webp,image/gif,image/svg+xml",
    "data-max-bytes": picture_files.MAX_BYTES,
}


class PictureUploadField(forms.FileField):
    """A file field that states the limits for pictures. `pictures.store` checks the file."""

    def __init__(self, *, label: str, required: bool = True) -> None:
        super().__init__(
            label=label,
            required=required,
            widget=forms.FileInput(INPUT_ATTRIBUTES),
            help_text=(
                f"PNG, JPEG, WebP or GIF of up to {wording.size(picture_files.MAX_BYTES)} and "
                f"{picture_files.MAX_PIXELS // 10**6} million pixels, or SVG of up to "
                f"{wording.size(picture_files.MAX_SVG_BYTES)}. A photo's location and other metadata are "
                "removed."
            ),
        )
