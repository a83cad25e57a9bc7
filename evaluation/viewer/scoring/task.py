"""The definition of one viewer task: its instruction, answer format, ground truth and scoring."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from typing import ClassVar, Generic, Self, TypeVar

from PIL import Image as Pillow
from pydantic import BaseModel, ConfigDict, JsonValue, PrivateAttr

from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.study import Series, Study
from evaluation.viewer.scoring.parts import Part
from evaluation.viewer.submission.answers import Answer, UnreadableValue, read_answer
from evaluation.viewer.submission.task_output import TaskOutput


class GroundTruth(BaseModel):
    """Base class for one task's ground truth: the contents of `gold.json`, with its masks and pictures."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    MASKS: ClassVar[tuple[str, ...]] = ()  # The names of the NIfTI masks that must be in the same folder.
    SERIES: ClassVar[tuple[str, ...]] = ()  # The fields that name a series.
    PICTURES: ClassVar[tuple[str, ...]] = ()  # The names of optional pictures in the same folder.
    _masks: Mapping[str, Mask] = PrivateAttr({})
    _pictures: Mapping[str, Pillow.Image] = PrivateAttr({})

    def with_masks(self, **masks: Mask) -> Self:
        copy = self.model_copy()
        copy._masks = masks
        return copy

    def mask(self, name: str) -> Mask:
        return self._masks[name]

    def with_pictures(self, **pictures: Pillow.Image) -> Self:
        copy = self.model_copy()
        copy._pictures = pictures
        return copy

    def picture(self, name: str) -> Pillow.Image | None:
        return self._pictures.get(name)

    def series_names(self) -> dict[str, Series]:
        """Return the DICOM series that this ground truth refers to, keyed by the name of the field that holds
        each.
        """
        return {name: getattr(self, name) for name in self.SERIES}

    def pixel_size(self, study: Study) -> float | None:
        """Return a pixel's size in millimetres, if the task's images all have the same square pixels."""
        named = [image for series in self.series_names().values() for image in study.series(series)]
        sizes = {size for image in named or study.images for size in image.stated_spacing or (None,)}
        return sizes.pop() if len(sizes) == 1 else None

    def find_problems(self, study: Study) -> Iterable[str]:
        """Yield a description of each way in which this ground truth contradicts itself or its DICOM study.

        The caller has already checked that every series which it refers to exists.
        """
        return ()


def find_missing_slices(study: Study, series: Series, **slices: int) -> Iterator[str]:
    """Yield an error text for each ground-truth slice number, passed by field name, that a DICOM series does
    not have.
    """
    for name, number in slices.items():
        if study.slice(series, number) is None:
            yield f"{name} is slice {number}, which series {series} lacks"


def find_shared_series(study: Study, ground_truth: GroundTruth) -> Iterator[str]:
    """Yield an error text for each pair of ground-truth fields that should name different DICOM series, but
    name the same one.
    """
    for (name, one), (other_name, other) in combinations(ground_truth.series_names().items(), 2):
        if study.series(one) == study.series(other):
            yield f"{name} and {other_name} are one series, but must be two different series"


G = TypeVar("G", bound=GroundTruth)
A = TypeVar("A")


@dataclass(frozen=True, kw_only=True)
class Task(Generic[A, G]):
    """Everything needed to describe one viewer task to participants, read its answer and score it."""

    instruction: str  # Markdown: the job, the meaning of the answer's keys, and the export step.
    answer_file: str | None  # The file's name in `output/`.
    read: Callable[..., A]  # Takes the bundle and the answer file's name. It may raise IntakeError.
    blank: A  # The answer to use if the file is missing.
    example: str  # An example answer file, with valid values that reveal nothing.
    schema: Mapping[str, JsonValue]  # The JSON Schema of the answer file, or of one of its rows.
    ground_truth: type[G]
    verify: Callable[
        [TaskOutput[A], G], list[Part]
    ]  # Always returns the same parts, whose weights add up to 100.
    missing_keys: Callable[[A], Iterable[str]] = (
        lambda answer: ()
    )  # Lists the keys or columns that are left out.
    unreadable: Callable[[A], Iterable[UnreadableValue]] = lambda answer: ()
    # The answer keys that each part reads, by the part's name.
    keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    asks_for_picture: bool = False  # Warn if no picture was exported, whether or not that costs credit.
    inputs: tuple[str, ...] = ()  # The names of the files in the pack's `input/` folder.


J = TypeVar("J", bound=Answer)


def json_answer_task(
    instruction: str,
    answer_file: str,
    answer: type[J],
    example: Mapping[str, object],
    ground_truth: type[G],
    verify: Callable[[TaskOutput[J], G], list[Part]],
    *,
    keys: Mapping[str, tuple[str, ...]],
    asks_for_picture: bool = False,
    inputs: tuple[str, ...] = (),
) -> Task[J, G]:
    """Define a viewer task whose answer file is a JSON object."""
    return Task(
        instruction=instruction,
        answer_file=answer_file,
        read=partial(read_answer, model=answer),
        blank=answer(),
        example=json.dumps(example, indent=2) + "\n",
        schema=answer.model_json_schema(),
        ground_truth=ground_truth,
        verify=verify,
        missing_keys=answer.missing_keys,
        unreadable=answer.unreadable,
        keys=keys,
        asks_for_picture=asks_for_picture,
        inputs=inputs,
    )


def export_only_task(
    instruction: str,
    ground_truth: type[G],
    verify: Callable[[TaskOutput[None], G], list[Part]],
    *,
    asks_for_picture: bool = False,
) -> Task[None, G]:
    """Define a viewer task that has no answer file, and is scored only from the exported files."""
    return Task(
        instruction=instruction,
        answer_file=None,
        read=lambda files, name: None,
        blank=None,
        example="",
        schema={},
        ground_truth=ground_truth,
        verify=verify,
        asks_for_picture=asks_for_picture,
    )
