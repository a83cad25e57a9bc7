"""The settings that an organizer can choose for the DICOM viewer tasks."""

from pydantic import Field

from evaluation.contract import Settings
from evaluation.viewer.audit.programs import DEFAULT_ALLOWED


class ViewerSettings(Settings):
    require_logs: bool = Field(
        False,
        description=(
            "Score a task as 0 unless its file-access log shows that only allowed programs read the study."
        ),
    )
    viewer_programs: list[str] = Field(
        [],
        description=(
            "Full paths at which a viewer may be installed, in addition to the usual ones. * matches "
            "any text."
        ),
    )
    allowed_programs: list[str] = Field(
        list(DEFAULT_ALLOWED), description="Names of other programs that may read a study, such as indexers."
    )
    render_side: int = Field(
        1024,
        ge=64,
        le=4096,
        description="The required width and height, in pixels, of the 3D rendering that task T13 asks for.",
    )
