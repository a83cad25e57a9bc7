"""What the ground truth and the settings together say about a task. It is public, as part of the manifest."""

from typing import Self

from evaluation.classification.metric_catalog import DEFINITIONS, MetricName, Need, TaskType
from evaluation.contract import Manifest, Record


class Roles(Record):
    """The names of the ground truth's columns, by what each is used for. An unused role is empty."""

    id: str
    labels: list[str]
    event: str = ""
    patient: str = ""
    weight: str = ""
    split: str = ""
    subgroups: list[str] = []

    @property
    def all(self) -> list[str]:
        names = (self.id, *self.labels, self.event, self.patient, self.weight, self.split, *self.subgroups)
        return [name for name in names if name]


class Task(Record):
    """The type, classes, metrics and columns of a task, with nothing left to infer."""

    type: TaskType
    metrics: list[MetricName]
    columns: Roles
    # Binary: the negative class and then the positive. Ordinal: the grades from the lowest up. Multi-label
    # and regression: the names of the findings or quantities. Survival: none.
    classes: list[str]
    is_long: bool = False  # Whether the table has a row for each case and class, with ids like `image_class`.

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        return cls.model_validate(manifest.details["task"])

    @property
    def has_one_label(self) -> bool:
        """Return whether each case belongs to exactly one class."""
        return self.type in ("binary", "multi-class", "ordinal")

    @property
    def has_several_targets(self) -> bool:
        """Return whether each case has several true values, each of which is scored on its own."""
        return self.type in ("multi-label", "regression") and len(self.classes) > 1

    def metrics_needing(self, *needs: Need) -> list[MetricName]:
        return [name for name in self.metrics if DEFINITIONS[name].needs in needs]
