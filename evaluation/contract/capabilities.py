"""The optional methods and attributes of `Verifier`, the base class of all scoring code, grouped by purpose.

`Verifier` inherits from every class here, and every member has a default. Override the members that you need
in your subclass of `Verifier`. There is no need to import this module.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import ClassVar, Generic, Literal

from evaluation.contract.algorithms import Algorithms
from evaluation.contract.context import Context
from evaluation.contract.definitions import Metric, SettingsT
from evaluation.contract.ground_truth import Manifest
from evaluation.contract.images import CaseImages
from evaluation.contract.pooling import Floats, Sample
from evaluation.contract.presets import Preset, RankingRules
from evaluation.contract.problems import Problem
from evaluation.contract.records import Details
from evaluation.contract.results import Item, Result
from evaluation.intake import Bundle

Queue = Literal["cpu", "gpu"]


class Instructions(Generic[SettingsT]):
    """Texts that tell participants and organizers what to upload."""

    submission_format: ClassVar[str] = ""
    """Markdown for the task page that says what a submission must hold."""
    submission_example: ClassVar[str] = ""
    """Plain text that shows the format of a submission. Anyone can see it."""
    truth_format: ClassVar[str] = ""
    """Markdown for organizers that says what the ground truth must hold."""
    truth_starters: ClassVar[tuple[Path, ...]] = ()
    """Text files that organizers can download as a start for their own ground truth."""
    example: ClassVar[Path | None] = None
    """A folder with a working task in `truth/` and `submission/`, which `medalist challenge init` copies."""
    example_settings: ClassVar[Details] = {}
    """The settings of that task."""

    def notes(self, manifest: Manifest, settings: SettingsT) -> str:
        """Return Markdown that tells participants about a task's data, such as which labels it uses.

        It appears on the task's page and in the starter kit.
        """
        return ""


class StarterKit(Generic[SettingsT]):
    """Optional task-specific files, such as a baseline script, for the starter kit that participants
    download.
    """

    baseline: ClassVar[Path | None] = None
    """The script that the starter kit ships as `baseline.py`. By default, one that copies the sample.

    It may need nothing but Python. It finds `manifest.json` and `inputs/` beside itself, and writes a valid
    submission into the folder that its one argument names, by default `run`.
    """

    def write_inputs(self, truth: Bundle, manifest: Manifest, settings: SettingsT, folder: Path) -> None:
        """Write the task's inputs, such as its questions, into `folder`. Every participant gets them."""

    def copy_sample(self, truth: Bundle, folder: Path) -> bool:
        """Copy the organizers' own sample submission into `folder`, and return whether there is one.

        If so, participants get it in place of what `write_sample` writes.
        """
        return False


class KnownChallenges(Generic[SettingsT]):
    """Ready-made settings and rankings that reproduce known challenges."""

    presets: ClassVar[Mapping[str, Preset]] = {}
    """The presets by name. The settings need a field `preset` that takes these names."""

    def ranking(self, settings: SettingsT, manifest: Manifest) -> RankingRules | None:
        """Return how a phase with these settings is ranked, unless its organizers choose otherwise.

        By default, it is ranked by the mean of the first metric.
        """
        return None


class PooledMetrics(Generic[SettingsT]):
    """The function behind metrics such as AUROC, whose `aggregation` is `pooled`."""

    def pool(self, metric: Metric, sample: Sample, settings: SettingsT) -> Floats:
        """Compute a pooled metric from the records that `score` returned, and return one value for each draw.

        Return NaN for a draw in which the metric is undefined, such as one that lacks a class. The value may
        depend on nothing but the arguments.
        """
        raise NotImplementedError(f"{metric.name} is a pooled metric, so the verifier needs a method `pool`.")


class GroundTruthHooks(Generic[SettingsT]):
    """Extra steps in reading the ground truth that an organizer uploads."""

    def case_id(self, text: str) -> str:
        """Turn the name that an organizer typed for a test case into its id.

        By default, only trim the spaces.

        Organizers name cases in `splits.csv` and in the setting `exclude`.
        """
        return text.strip()

    def inspect(
        self, truth: Bundle, manifest: Manifest, settings: SettingsT, context: Context
    ) -> list[Problem]:
        """Run the ground truth checks that are too slow to repeat each time that the ground truth is read.

        A site runs them once per upload.
        """
        return []


class SubmissionRules:
    """Flags by which scoring code says how submissions are validated, and whether they count as
    self-reported.
    """

    checks_while_scoring: ClassVar[bool] = False
    """True if `score` reports every problem that `check` would, so that a submission is read only once."""
    takes_empty_runs: ClassVar[bool] = False
    """True if a submission without any file is scored. By default it is invalid."""
    self_reported: ClassVar[bool] = False
    """True if a submission's files cannot prove how it was made.

    The leaderboard then marks each submission as self-reported, until an organizer has verified it.
    """


class ResultPage:
    """Options by which scoring code customizes the web page that shows a submission's scores."""

    panel: ClassVar[Path | None] = None
    """A Django template that is shown on the result page.

    It gets `result`, reduced to what the reader may see; `metrics`, the task's metrics; `cases`, the current
    page of cases, as the reader searched and sorted them; `reveals`, whether any case has `revealing`
    details; and `pictures`, which gives a picture's URL by name. A panel that lists the cases should show
    `case_search`, the form that searches and sorts them. `shades` gives each listed case's shade from 0 to 5
    by its id and a metric's name, for the CSS classes `shade-0` to `shade-5`. `image_links` gives the image
    browser's URL by a case's id.
    """
    panel_shows: ClassVar[tuple[Literal["groups", "cases"], ...]] = ()
    """The standard tables of the result page that are left out, because the panel shows the same data."""
    cases_per_page: ClassVar[int] = 200
    """How many cases the result page lists at a time."""


class ImageBrowser(Generic[SettingsT]):
    """The source of the scans and label maps that the site's image browser shows."""

    case_images: CaseImages[SettingsT] | None = None
    """An instance of your subclass of `CaseImages`. Without one, results have no image browser."""


class AlgorithmPhases(Generic[SettingsT]):
    """Whether and how a phase can take algorithms, which run on hidden inputs."""

    algorithms: Algorithms[SettingsT] | None = Algorithms()
    """An instance of `Algorithms` or of your subclass. None if a submission cannot be made case by case."""


class WorkerNeeds(Generic[SettingsT]):
    """The hardware, the pretrained models and the sandbox that scoring needs."""

    runs_program: ClassVar[bool] = False
    """True if `score` runs the organizers' own code in the sandbox.

    It is then called once for each split, with only that split's cases. The problems that it reports may
    depend on the ground truth, so a team sees them only with that split's scores.
    """

    def queue(self, settings: SettingsT, manifest: Manifest) -> Queue:
        """Return whether CPU workers or GPU workers score the submissions."""
        return "cpu"

    def truth_queue(self, settings: SettingsT) -> Queue:
        """Return whether a CPU or a GPU worker should process the ground truth that an organizer uploads.

        That worker runs `describe`, so it needs every pretrained model that `describe` looks up.
        """
        return "cpu"

    def fetch_models(
        self, settings: SettingsT, config: Mapping[str, str], say: Callable[[str], None]
    ) -> None:
        """Download any small model that scoring needs and this machine lacks, or raise Unavailable.

        This is for scoring on your own machine. A site's workers skip it.
        """


class HumanRating:
    """Optional hooks for tasks in which people rate submitted pictures or texts with yes or no, as part of
    the score.
    """

    rated: ClassVar[bool] = False
    """True if people rate the `items` of submissions. The frozen ratings come back as `Truth.ratings`."""
    rates_every_submission: ClassVar[bool] = False
    """True if the items of all submissions are rated, and not only of each team's chosen or latest one."""

    def items(self, result: Result) -> list[Item]:
        """Return the pictures or texts of a scored submission that people should rate."""
        return []
