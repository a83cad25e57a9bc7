"""The base class of the code that scores one kind of task, such as segmentation."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from evaluation.contract import capabilities
from evaluation.contract.context import Context
from evaluation.contract.definitions import Metric, SettingsT
from evaluation.contract.ground_truth import Manifest, Truth, TruthReport
from evaluation.contract.problems import Problem
from evaluation.contract.results import Scores
from evaluation.intake import Bundle


class Verifier(
    capabilities.Instructions[SettingsT],
    capabilities.StarterKit[SettingsT],
    capabilities.KnownChallenges[SettingsT],
    capabilities.PooledMetrics[SettingsT],
    capabilities.GroundTruthHooks[SettingsT],
    capabilities.SubmissionRules,
    capabilities.ResultPage,
    capabilities.ImageBrowser[SettingsT],
    capabilities.AlgorithmPhases[SettingsT],
    capabilities.WorkerNeeds[SettingsT],
    capabilities.HumanRating,
    ABC,
):
    """The scoring code for one kind of task, such as segmentation.

    Set the three attributes and write the five methods below. All that the base classes add is optional: to
    use one of their members, override it in your subclass.

    The web process imports your class, so import heavy libraries inside its methods. A worker keeps one
    instance for all submissions, so a model needs to be loaded only once.
    """

    title: ClassVar[str]
    """The name of the task kind, as organizers see it."""
    version: ClassVar[int]
    """Raise this number whenever the same files could get a different score."""
    settings_model: type[SettingsT]
    """The subclass of `Settings` from which the organizers' form is made."""

    @abstractmethod
    def describe(self, truth: Bundle, settings: SettingsT, context: Context) -> TruthReport:
        """Read the ground truth, and return the description of its cases that participants may see (the
        manifest).

        Raise BadTruth if the ground truth cannot be used.
        """

    @abstractmethod
    def metrics(self, settings: SettingsT, manifest: Manifest) -> list[Metric]:
        """Return the metrics that the leaderboard shows.

        Teams are ranked by the first, unless the phase names another.
        """

    @abstractmethod
    def write_sample(self, manifest: Manifest, settings: SettingsT, folder: Path) -> None:
        """Write a valid sample submission into `folder`."""

    @abstractmethod
    def check(
        self, submission: Bundle, manifest: Manifest, settings: SettingsT, context: Context
    ) -> list[Problem]:
        """Return every problem of a submission that can be found without the ground truth."""

    @abstractmethod
    def score(self, submission: Bundle, truth: Truth, settings: SettingsT, context: Context) -> Scores:
        """Score a submission on every test case. Its format has already passed `check` without an error."""
