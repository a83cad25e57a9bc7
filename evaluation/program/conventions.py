"""The conventions by which a scoring program is started, finds its inputs and writes its scores."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

import yaml

from evaluation import wording
from evaluation.intake import Bundle, read_text
from evaluation.program.layout import IMAGE, Layout, bad_truth
from evaluation.program.settings import ConventionName, ProgramSettings

_METADATA = ("metadata.yaml", "metadata")
_GRAND_CHALLENGE_LABEL = "org.grand-challenge.api-method"
# What Codabench's compute worker replaces in a scoring program's command, in its order.
_CODABENCH_VARIABLES = {
    "$input": "/app/input",
    "$output": "/app/output",
    "$program": "/app/program",
    "$ingestion_program": "/app/program",
    "$hidden": "/app/input/ref",
    "$tmp": "/app/output",
    "$predictions": "/app/input/res",
}


@dataclass(frozen=True, kw_only=True)
class Convention:
    """One convention. The folders are those inside the sandbox."""

    program_folder: str
    truth_folder: str
    submission_folder: str
    output_folder: str
    score_files: tuple[str, ...]  # The first that the program wrote is read.
    script: str = ""  # The file that is run, unless a metadata file names the command.
    writable_submission: bool = False
    lists_jobs: bool = False  # Whether an algorithm's outputs come with a predictions.json.
    has_problems: bool = False  # Whether the output's `problems` are for the participant.
    server_label: tuple[str, str] | None = None  # An image with this label is called over HTTP.


CONVENTIONS: dict[ConventionName, Convention] = {
    "medalist": Convention(
        program_folder="/program",
        truth_folder="/truth",
        submission_folder="/submission",
        output_folder="/output",
        score_files=("result.json",),
        script="score.py",
        has_problems=True,
    ),
    "codabench": Convention(
        program_folder="/app/program",
        truth_folder="/app/input/ref",
        submission_folder="/app/input/res",
        output_folder="/app/output",
        score_files=("scores.json", "scores.txt"),
        writable_submission=True,
    ),
    "grand-challenge": Convention(
        program_folder="/opt/app",
        truth_folder="/opt/ml/input/data/ground_truth",
        submission_folder="/input",
        output_folder="/output",
        score_files=("metrics.json",),
        script="evaluate.py",
        lists_jobs=True,
        server_label=(_GRAND_CHALLENGE_LABEL, "invoke"),
    ),
}


def choose_convention(layout: Layout, settings: ProgramSettings, labels: Mapping[str, str]) -> ConventionName:
    """Return the convention that the settings name, or else the one that the program's files suggest."""
    if settings.convention != "auto":
        return settings.convention
    if any(name in layout.program for name in _METADATA):
        return "codabench"
    if "score.py" not in layout.program and (
        "evaluate.py" in layout.program or _GRAND_CHALLENGE_LABEL in labels
    ):
        return "grand-challenge"
    return "medalist"


def find_command(truth: Bundle, layout: Layout, convention: Convention) -> list[str] | None:
    """Return the command that starts the program, or None for an image's own. Raise BadTruth if unclear."""
    if not layout.program:
        return None
    if not convention.script:
        return _command_in_metadata(truth, layout)
    scripts = [path for path in layout.program if path.endswith(".py") and "/" not in path]
    if convention.script in scripts or len(scripts) == 1:
        return ["python3", f"./{scripts[0] if len(scripts) == 1 else convention.script}"]
    if any(path.endswith(("/oci-layout", "/manifest.json")) for path in layout.program):
        raise bad_truth(
            f"The folder scoring_program holds an image. Replace it by that archive, named {IMAGE}."
        )
    raise bad_truth(
        f"The folder scoring_program holds {wording.listing(layout.program)}, but no {convention.script}. "
        "Give that name to the script that is to be run."
    )


def _command_in_metadata(truth: Bundle, layout: Layout) -> list[str]:
    name = next((name for name in _METADATA if name in layout.program), _METADATA[0])
    try:
        metadata = yaml.safe_load(read_text(truth, layout.program[name])) if name in layout.program else None
        command = metadata.get("command") if isinstance(metadata, dict) else None
        if isinstance(command, str) and command.strip():
            for variable, folder in _CODABENCH_VARIABLES.items():
                command = command.replace(variable, folder)
            return shlex.split(command)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise bad_truth(f"scoring_program/{name} cannot be read: {str(error)[:300]}") from None
    raise bad_truth(f"scoring_program/{name} must have a line such as `command: python3 scoring.py`.")
