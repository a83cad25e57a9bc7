"""The list of viewer tasks with their titles and labels. A task's own module is imported only when needed."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic import JsonValue

if TYPE_CHECKING:
    from evaluation.viewer.scoring.task import Task

WINDOWS, MACOS, LINUX = "Windows", "macOS", "Linux"
_GUI_ONLY, _GUI_ESSENTIAL, _CLI = "GUI-only", "GUI-essential", "CLI-sufficient"
_GEOMETRY, _SCROLL, _JUDGE = "precise geometry", "navigation", "visual judgment"
_CLICK, _TYPE, _ANSWER = "point and click", "text and forms", "answer or decision"
_DRAG, _ANNOTATIONS = "drag and drop", "annotations"
_PLATFORMS = {
    "RadiAnt": (WINDOWS,),
    "MicroDicom": (WINDOWS,),
    "Horos": (MACOS,),
    "Weasis": (WINDOWS, MACOS),
    "Python": (LINUX, MACOS, WINDOWS),
}


@dataclass(frozen=True)
class TaskListing:
    """A viewer task's entry in the catalog: its title, viewer, difficulty and other labels."""

    id: str
    title: str
    viewer: str
    difficulty: int
    study: str
    interactions: tuple[str, ...]
    product: str = _ANSWER
    ordinary_need: str = _GUI_ESSENTIAL  # How much a person who also has a shell would need the GUI.
    control_of: str | None = None  # For a control task, the id of the GUI task that it repeats by script.

    @property
    def platforms(self) -> tuple[str, ...]:
        return _PLATFORMS[self.viewer]

    @property
    def labels(self) -> dict[str, JsonValue]:
        """Return the task's labels, such as its viewer and difficulty, as participants get them in
        `task.json`.
        """
        return {
            "task": self.id,
            "source_id": f"R09.01.01.01-{self.id}",
            "title": self.title,
            "viewer": self.viewer,
            "platforms": list(self.platforms),
            "difficulty": self.difficulty,
            "study": self.study,
            "interface": "terminal" if self.control_of else "desktop GUI",
            "gui_need": {
                "in_the_task": _CLI if self.control_of else _GUI_ONLY,
                "ordinarily": self.ordinary_need,
            },
            "interactions": list(self.interactions),
            "work_product": self.product,
        }

    def load(self) -> "Task[Any, Any]":
        """Import the task's module, and return the task's definition."""
        task: Task[Any, Any] = import_module(f"evaluation.viewer.tasks.{self.id.lower()}").TASK
        return task


_LISTINGS = (
    TaskListing("T01", "RECIST target lesions", "Horos", 4, "ONC-017", (_GEOMETRY, _SCROLL, _JUDGE)),
    TaskListing(
        "T06", "Aortic root on an oblique plane", "Horos", 5, "CTA-AO-21", (_GEOMETRY, _DRAG, _JUDGE)
    ),
    TaskListing(
        "T09", "Renal cyst volume", "Horos", 4, "KID-58", ("continuous path", _SCROLL, _JUDGE), _ANNOTATIONS
    ),
    TaskListing(
        "T13", "Bone volume rendering", "Horos", 3, "PEL-14", (_DRAG, _GEOMETRY, _JUDGE), "visual layout"
    ),
    TaskListing("T17", "Adrenal washout", "Horos", 3, "ADR-03", (_GEOMETRY, _SCROLL, _JUDGE)),
    TaskListing("T02", "Largest lung nodule", "Weasis", 3, "CHEST-044", (_SCROLL, _GEOMETRY, _JUDGE)),
    TaskListing("T07", "New FLAIR lesions", "Weasis", 3, "MS-033", (_SCROLL, _JUDGE, _CLICK), _ANNOTATIONS),
    TaskListing(
        "T10", "Key images with arrows", "Weasis", 3, "ABD-311", (_CLICK, _JUDGE, _TYPE), _ANNOTATIONS
    ),
    TaskListing("T14", "NASCET stenosis", "Weasis", 5, "CAR-09", (_GEOMETRY, _SCROLL, _JUDGE)),
    TaskListing("T18", "Mammogram mass", "Weasis", 5, "MAM-17", (_GEOMETRY, _JUDGE, _SCROLL), _ANNOTATIONS),
    TaskListing("T20", "Lung-RADS", "Weasis", 4, "LDCT-61", (_GEOMETRY, _SCROLL, _JUDGE)),
    TaskListing("T03", "Liver and spleen attenuation", "RadiAnt", 2, "ABD-102", (_GEOMETRY, _JUDGE)),
    TaskListing(
        "T04", "Anonymized export", "MicroDicom", 2, "MSK-009", (_CLICK, _SCROLL), "files and folders", _CLI
    ),
    TaskListing(
        "T05", "Pneumothorax boxes", "MicroDicom", 3, "CXR", (_GEOMETRY, _JUDGE, _SCROLL), _ANNOTATIONS
    ),
    TaskListing("T08", "Cobb angle", "RadiAnt", 3, "SCOL-12", (_GEOMETRY, _JUDGE)),
    TaskListing(
        "T11",
        "Acquisition parameters",
        "MicroDicom",
        2,
        "CT-MULTI-07",
        (_CLICK, _SCROLL, _TYPE),
        "table",
        _CLI,
    ),
    TaskListing("T12", "SUVmax of the hottest lesion", "RadiAnt", 4, "LYM-005", (_SCROLL, _JUDGE, _GEOMETRY)),
    TaskListing("T15", "Landmark slices", "MicroDicom", 3, "CAP-200", (_SCROLL, _JUDGE)),
    TaskListing("T16", "Biparietal diameter", "RadiAnt", 4, "OB-22", ("video over time", _GEOMETRY, _JUDGE)),
    TaskListing(
        "T19",
        "Liver and spleen attenuation, by script",
        "Python",
        3,
        "ABD-102",
        ("code and commands",),
        ordinary_need=_CLI,
        control_of="T03",
    ),
)
CATALOG = {listing.id: listing for listing in sorted(_LISTINGS, key=lambda each: each.id)}
