"""What a task kind implements, and the Result that scoring produces.

A kind is a `Verifier` subclass, named by an entry point in the group `medalist.verifiers`.
The web process imports it, so it must import its heavy libraries inside its methods.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, Literal, NamedTuple, Protocol, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, JsonValue, model_validator

from evaluation.intake import Bundle, IntakeError
from evaluation.intake.errors import printable

__all__ = [
    "Artifact",
    "BadTruth",
    "Cache",
    "Case",
    "CaseResult",
    "Context",
    "Flag",
    "Item",
    "Manifest",
    "Metric",
    "Problem",
    "Provenance",
    "Result",
    "Scores",
    "Settings",
    "Spread",
    "Truth",
    "TruthReport",
    "Unavailable",
    "Verifier",
    "Votes",
]

# An absent value is None. NaN and infinity are refused, so that they cannot reach a board.
Values = dict[str, FiniteFloat | None]
Details = dict[str, JsonValue]
# Messages quote what people sent, which may hold anything.
Text = Annotated[str, BeforeValidator(lambda text: printable(text) if isinstance(text, str) else text)]


class Record(BaseModel):
    """Stored or sent as JSON. Unknown fields are ignored, so that formats can grow."""

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False)


class Problem(Record):
    """Something that the sender should know. Any error makes a submission invalid."""

    severity: Literal["error", "warning"]
    code: str
    file: Text | None = None
    case: Text | None = None
    message: Text

    @classmethod
    def error(cls, code: str, message: str, *, file: str | None = None, case: str | None = None) -> Self:
        return cls(severity="error", code=code, message=message, file=file, case=case)

    @classmethod
    def warning(cls, code: str, message: str, *, file: str | None = None, case: str | None = None) -> Self:
        return cls(severity="warning", code=code, message=message, file=file, case=case)

    @classmethod
    def unreadable(cls, error: IntakeError, *, case: str | None = None) -> Self:
        return cls.error(error.code, error.message, file=error.file, case=case)


class Flag(Record):
    """A note for moderators. With `hold`, the run stays off the board."""

    code: str
    case: Text | None = None
    message: Text
    hold: bool = False
    pictures: dict[str, str] = Field({}, description="By caption. They are shown side by side.")
    splits: list[str] | None = Field(
        None,
        exclude=True,
        description="The splits whose Results get it, if `case` does not tell whose ground truth it uses.",
    )


class Artifact(Record):
    """A file that scoring wrote into `Context.artifacts`, named relative to that folder.

    A picture is a JPEG inside a zip artifact, and is named as `pictures.zip/7.jpg`.
    """

    name: str
    case: str | None = None
    revealing: bool = True
    for_moderators: bool = Field(False, description="Kept from its team even under full feedback.")


class Item(Record):
    """Something of a run that people answer yes or no about, not knowing whose it is."""

    case: str
    key: str = Field(
        description="Its content's SHA-256, perhaps after `word:`. A rating holds for any run with it."
    )
    question: Text
    picture: str = ""
    text: Text = ""


class Votes(NamedTuple):
    yes: int
    no: int


Ratings = Mapping[str, Mapping[str, Votes]]  # By case, then by an item's key.


class Metric(Record):
    """A column of the board, and how its value follows from the cases.

    `mean` is the weighted mean of the non-null cases, `group-mean` the plain mean of those means over
    the groups of `grouping`, `unit-mean` the same over the cases' units, and `set` a value that the verifier
    computes for a whole split.
    """

    name: str
    label: str
    higher_is_better: bool = True
    aggregation: Literal["mean", "group-mean", "unit-mean", "set"] = "mean"
    grouping: str | None = None
    of: str | None = Field(None, description="The per-case metric that is averaged, if not `name`.")
    revealing: bool = Field(False, description="Whether its per-case values give truth away.")
    headline: bool = Field(True, description="Whether a board shows it before all metrics are asked for.")
    own_board: bool = Field(False, description="It also has a board, with each entry's best run by it.")
    caveat: bool = Field(
        False,
        description="It is the share of the score that is not final. A board marks a run that has any, and "
        "of a team's runs takes one that has least.",
    )

    @model_validator(mode="after")
    def _group_mean_names_its_grouping(self) -> Self:
        if (self.aggregation == "group-mean") != (self.grouping is not None):
            raise ValueError("`grouping` goes with the aggregation `group-mean`, and only with it")
        return self


class Case(Record):
    """What anyone may know about a case."""

    id: str
    unit: str = Field("", description="What it is part of, such as a scan. Organizers can name that instead.")
    groups: dict[str, str] = {}
    details: Details = {}
    identity: str = Field("", description="A digest of what it asks. A correction may not change that.")


class Manifest(Record):
    """The public description of a truth: enough to check a submission and to write a sample."""

    cases: list[Case] = []
    excluded: list[Case] = Field([], description="Moved here from `cases` by the setting `exclude`.")
    details: Details = {}


class CaseResult(Record):
    """Its unit, groups and weight must be the same in every run, since statistics pair runs by case."""

    id: str
    unit: str = Field("", description="What statistics resample; by default the case itself.")
    groups: dict[str, str] = {}
    weight: Annotated[int | FiniteFloat, Field(ge=0)] = 1  # At 0 it is shown, but is in no mean.
    metrics: Values = {}
    parts: dict[str, Values] = {}
    details: Details = {}
    revealing: Details = {}

    @model_validator(mode="before")
    @classmethod
    def _unit_defaults_to_the_case(cls, data: Any) -> Any:
        return {"unit": data.get("id"), **data} if isinstance(data, dict) else data


class Spread(Record):
    """One part's values over the cases where it is not null. `sd` is the sample standard deviation."""

    mean: float | None
    sd: float | None
    count: int


class Provenance(Record):
    verifier_version: int
    settings: Details
    models: dict[str, str] = {}
    split: str
    truth_sha256: str
    ratings_sha256: str | None = None
    submission_sha256: str | None = Field(description="Null for an invalid submission.")


class Result(Record):
    format: int = 1
    kind: str
    valid: bool
    metrics: Values = {}
    groups: dict[str, dict[str, Values]] = {}
    parts: dict[str, dict[str, Spread]] = {}
    details: Details = {}
    cases: list[CaseResult] = []
    problems: list[Problem] = []
    flags: list[Flag] = []
    artifacts: list[Artifact] = []
    provenance: Provenance


class Settings(BaseModel):
    """Everything that an organizer chooses and that can change a score. Never addresses, keys or paths."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    exclude: list[str] = Field([], description="Ids to leave out of scoring.")


class BadTruth(Exception):
    """The truth cannot be used, or does not fit the settings."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__("\n".join(problem.message for problem in problems))
        self.problems = list(problems)


class Unavailable(Exception):
    """A model or server is missing, or is not the protocol's. The run waits, and shows the reason."""


class Cache(Protocol):
    """Bytes that outlive a run. The first value put under a key stays."""

    def get(self, key: str) -> bytes | None: ...

    def put_if_absent(self, key: str, value: bytes) -> bytes:
        """Store `value` unless the key is taken, and return what the key now holds."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """What the machine that scores offers. Nothing here may change a score."""

    cache: Cache
    artifacts: Path
    threads: int = 1
    config: Mapping[str, str] = field(default_factory=dict)
    progress: Callable[[int, int], None] = lambda done, total: None


@dataclass(frozen=True, kw_only=True)
class TruthReport:
    """What `Verifier.describe` found.

    `splits.csv` and `exclude` may name `ids` and `references`, which include the excluded ones. `ids` are by
    default the manifest's cases. `references` are the hidden things that set-level metrics compare with,
    and may be paths. If `splits.csv` names none of the one or of the other, those are in every split.

    A site uses `fingerprints` and `guessable` to refuse new ground truth that teams could work out. Neither
    reaches participants, and `medalist score` ignores both. `fingerprints` gives digests of each case's data,
    by its id: a private case may share neither one of them, nor its `identity`, with a public case.
    `guessable` has an error for each `case` whose ground truth could be guessed, such as from a short seed.
    """

    manifest: Manifest
    ids: list[str] | None = None
    references: list[str] = field(default_factory=list)
    models: dict[str, str] = field(default_factory=dict)
    warnings: list[Problem] = field(default_factory=list)
    fingerprints: dict[str, list[str]] = field(default_factory=dict)
    guessable: list[Problem] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Truth:
    """A described truth. `splits` gives the ids of each split to score; excluded ids are in none."""

    files: Bundle
    manifest: Manifest
    splits: Mapping[str, frozenset[str]]
    models: Mapping[str, str]
    digests: Mapping[str, str]  # As `files.digests`, without reading the files.
    ratings: Ratings


@dataclass(frozen=True, kw_only=True)
class Scores:
    """What `Verifier.score` measured. The library aggregates it into one Result per split."""

    cases: list[CaseResult] = field(default_factory=list)
    sets: Mapping[str, Values] = field(default_factory=dict)  # Split, then set-level metric.
    details: Mapping[str, Details] = field(default_factory=dict)  # By split. Shown whenever its scores are.
    problems: list[Problem] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    artifacts: list[Artifact] = field(default_factory=list)


S = TypeVar("S", bound=Settings)


class Verifier(ABC, Generic[S]):
    """One kind of task. A worker keeps its instance between runs, so models load once."""

    title: ClassVar[str]
    version: ClassVar[int]
    """Raise it whenever the same files could get another score."""
    settings_model: type[S]
    submission_format: ClassVar[str] = ""
    """Markdown for the task page: what to upload."""
    submission_example: ClassVar[str] = ""
    """Plain text that shows the format. Anyone can see it."""
    truth_format: ClassVar[str] = ""
    """Markdown for the organizers: what its truth holds."""
    truth_starters: ClassVar[tuple[Path, ...]] = ()
    """Text files of a truth, for organizers to start from."""
    baseline: ClassVar[Path | None] = None
    """The kit's `baseline.py`, which needs only Python. By default, a script that copies the sample.

    It finds `manifest.json` and `inputs/` beside itself, and writes a valid run into the folder that its
    one argument names, by default `run`.
    """
    panel: ClassVar[Path | None] = None
    """A Django template for the result page. It gets `result`, cut to what the reader may see,
    `cases`, the page of them that is shown, `reveals`, whether any of those has `revealing`, and
    `pictures`, which gives the address of a picture by its name."""
    cases_per_page: ClassVar[int] = 200
    panel_shows: ClassVar[tuple[Literal["groups", "cases"], ...]] = ()
    """The page's own tables that the panel takes the place of."""
    checks_while_scoring: ClassVar[bool] = False
    """True if `score` itself reports all that `check` would, which saves a reading."""
    takes_empty_runs: ClassVar[bool] = False
    """True if a run without any file is scored, rather than invalid."""
    self_reported: ClassVar[bool] = False
    """True if files cannot show how a run was made. Boards say so, until an organizer has verified it."""
    rated: ClassVar[bool] = False
    """True if people rate its runs' `items`. Their frozen ratings come back as `Truth.ratings`."""
    rates_every_submission: ClassVar[bool] = False
    """True if the items of all submissions are rated, and not only of each team's chosen or latest one."""

    @abstractmethod
    def metrics(self, settings: S, manifest: Manifest) -> list[Metric]:
        """The board's columns. The first ranks it, unless the phase names another."""

    def queue(self, settings: S, manifest: Manifest) -> Literal["cpu", "gpu"]:
        return "cpu"

    def truth_queue(self, settings: S) -> Literal["cpu", "gpu"]:
        """Whose workers run `describe`. They need any model that it identifies."""
        return "cpu"

    def case_id(self, text: str) -> str:
        """The id that an organizer means by `text`, in `splits.csv` or `exclude`."""
        return text.strip()

    def fetch_models(self, settings: S, config: Mapping[str, str], say: Callable[[str], None]) -> None:
        """Download any small model that is missing, or raise Unavailable. A site's workers never do."""

    @abstractmethod
    def describe(self, truth: Bundle, settings: S, context: Context) -> TruthReport:
        """Build the manifest, or raise BadTruth."""

    def inspect(self, truth: Bundle, manifest: Manifest, settings: S, context: Context) -> list[Problem]:
        """Look through the truth for what is too slow for `describe`. A site does so once per upload."""
        return []

    @abstractmethod
    def write_sample(self, manifest: Manifest, settings: S, folder: Path) -> None:
        """Fill `folder` with a valid submission."""

    def write_inputs(self, truth: Bundle, manifest: Manifest, settings: S, folder: Path) -> None:
        """Fill `folder` with what participants work from, such as questions. Every participant gets it."""

    def notes(self, manifest: Manifest, settings: S) -> str:
        """Markdown about this truth, such as its labels, for the task page and the kit."""
        return ""

    @abstractmethod
    def check(self, submission: Bundle, manifest: Manifest, settings: S, context: Context) -> list[Problem]:
        """Every problem that can be found without the truth."""

    @abstractmethod
    def score(self, submission: Bundle, truth: Truth, settings: S, context: Context) -> Scores:
        """Score the manifest's cases, for a submission in which `check` found no error."""

    def items(self, result: Result) -> list[Item]:
        """What there is to rate in a scored run."""
        return []
