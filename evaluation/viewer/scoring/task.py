"""What a task's module defines."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from typing import Any, ClassVar, Generic, Self, TypeVar

from PIL import Image as Pillow
from pydantic import BaseModel, ConfigDict, PrivateAttr

from evaluation.viewer.imaging.masks import Mask
from evaluation.viewer.imaging.study import Series, Study
from evaluation.viewer.scoring.parts import Part
from evaluation.viewer.submission.answers import Answer, Unreadable, read_answer
from evaluation.viewer.submission.task_output import Run


class Gold(BaseModel):
    """A task's `gold.json`, with the masks that lie beside it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    MASKS: ClassVar[tuple[str, ...]] = ()
    SERIES: ClassVar[tuple[str, ...]] = ()  # The fields that name a series.
    PICTURES: ClassVar[tuple[str, ...]] = ()  # Those that may lie beside it.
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
        return {name: getattr(self, name) for name in self.SERIES}

    def pixel_size(self, study: Study) -> float | None:
        """Return a pixel's size in millimetres, if the task's images all have the same square pixels."""
        named = [image for series in self.series_names().values() for image in study.series(series)]
        sizes = {size for image in named or study.images for size in image.stated_spacing or (None,)}
        return sizes.pop() if len(sizes) == 1 else None

    def faults(self, study: Study) -> Iterable[str]:
        """Where it disagrees with itself or the study, for an organizer. Its series are known to be there."""
        return ()


def lacking_slices(study: Study, series: Series, **slices: int) -> Iterator[str]:
    """For `Gold.faults`: a phrase for each of these that the series lacks."""
    for name, number in slices.items():
        if study.slice(series, number) is None:
            yield f"{name} is slice {number}, which series {series} lacks"


def shared_series(study: Study, gold: Gold) -> Iterator[str]:
    """For `Gold.faults`: a phrase for any two of its series that are one."""
    for (name, one), (other_name, other) in combinations(gold.series_names().items(), 2):
        if study.series(one) == study.series(other):
            yield f"{name} and {other_name} are one series"


G = TypeVar("G", bound=Gold)
A = TypeVar("A")


@dataclass(frozen=True, kw_only=True)
class Task(Generic[A, G]):
    instruction: str  # Markdown: the job, the meaning of the answer's keys, and the export step.
    answer_file: str | None  # In `output/`.
    read: Callable[..., A]  # From the bundle and that file's name. It raises IntakeError.
    blank: A  # The answer of a run without that file.
    example: str  # That file, with values that are valid and tell nothing.
    schema: Mapping[str, Any]  # JSON Schema of that file, or of one row.
    gold: type[G]
    verify: Callable[[Run[A], G], list[Part]]  # Always the same parts, whose weights add up to 100.
    lacking: Callable[[A], Iterable[str]] = lambda answer: ()  # The keys or columns that it leaves out.
    unreadable: Callable[[A], Iterable[Unreadable]] = lambda answer: ()
    keys: Mapping[str, tuple[str, ...]] = field(
        default_factory=dict
    )  # Of the answer, by the part that reads them.
    asks_for_picture: bool = False  # A run without one is warned, whether or not it costs credit.
    inputs: tuple[str, ...] = ()  # The files that its pack has in `input/`.


J = TypeVar("J", bound=Answer)


def typed_task(
    instruction: str,
    answer_file: str,
    answer: type[J],
    example: Mapping[str, Any],
    gold: type[G],
    verify: Callable[[Run[J], G], list[Part]],
    *,
    keys: Mapping[str, tuple[str, ...]],
    asks_for_picture: bool = False,
    inputs: tuple[str, ...] = (),
) -> Task[J, G]:
    """One whose answer is a JSON object."""
    return Task(
        instruction=instruction,
        answer_file=answer_file,
        read=partial(read_answer, model=answer),
        blank=answer(),
        example=json.dumps(example, indent=2) + "\n",
        schema=answer.model_json_schema(),
        gold=gold,
        verify=verify,
        lacking=answer.lacking,
        unreadable=answer.unreadable,
        keys=keys,
        asks_for_picture=asks_for_picture,
        inputs=inputs,
    )


def unanswered_task(
    instruction: str,
    gold: type[G],
    verify: Callable[[Run[None], G], list[Part]],
    *,
    asks_for_picture: bool = False,
) -> Task[None, G]:
    """One that is marked from its exports alone, and has no answer file."""
    return Task(
        instruction=instruction,
        answer_file=None,
        read=lambda files, name: None,
        blank=None,
        example="",
        schema={},
        gold=gold,
        verify=verify,
        asks_for_picture=asks_for_picture,
    )
