"""Run the organizers' ingestion program on a submission's code, in a sandbox that has no ground truth."""

import shlex
from collections.abc import Collection
from pathlib import Path

import yaml

from evaluation.algorithms.code_submissions.archives import code_folder
from evaluation.algorithms.profiles import PROFILES
from evaluation.algorithms.settings import AlgorithmSettings
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle, open_bundle, read_text
from evaluation.sandbox.description import Description, Mount, Outcome, Supervise
from evaluation.sandbox.engines import Engine
from evaluation.sandbox.python_environment import python_environment

PROGRAM, DATA = "ingestion_program", "input_data"  # The two folders of the hidden inputs.
PROGRAM_FOLDER, CODE_FOLDER = "/app/program", "/app/ingested_program"
METADATA_NAMES = ("metadata.yaml", "metadata")
_PROFILE = PROFILES["codabench"]
# What Codabench's compute worker replaces in an ingestion program's command, in its order.
_VARIABLES = {
    "$input": _PROFILE.input_folder,
    "$output": _PROFILE.output_folder,
    "$program": PROGRAM_FOLDER,
    "$ingestion_program": PROGRAM_FOLDER,
    "$submission_program": CODE_FOLDER,
    "$tmp": _PROFILE.output_folder,
    "$predictions": _PROFILE.output_folder,
}


def find_command(files: Bundle, folder: str) -> list[str]:
    """Read the command of the ingestion program in a folder of these files, or raise BadTruth."""
    paths = [f"{folder}{name}" for name in METADATA_NAMES]
    path = next((path for path in paths if files.size_of(path) is not None), None)
    try:
        metadata = yaml.safe_load(read_text(files, path)) if path else None
        command = metadata.get("command") if isinstance(metadata, dict) else None
        if isinstance(command, str) and command.strip():
            for variable, value in _VARIABLES.items():
                command = command.replace(variable, value)
            return shlex.split(command)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise BadTruth(Problem.error("ingestion", f"{path} cannot be read: {str(error)[:300]}")) from None
    message = (
        f"The hidden inputs need a file {PROGRAM}/metadata.yaml, with a line such as `command: python3 "
        f"ingestion.py`. Put the data into a folder {DATA} beside {PROGRAM}."
    )
    raise BadTruth(Problem.error("ingestion", message))


def run(
    engine: Engine,
    code: Path,
    algorithm: AlgorithmSettings,
    inputs: Path,
    outputs: Path,
    *,
    extra_mounts: Collection[Mount],
    supervise: Supervise,
) -> Outcome:
    """Run once. `code` is the unpacked submission, and `inputs` is the unpacked batch."""
    with open_bundle(inputs / PROGRAM) as program:
        command = find_command(program, "")
    for path in (inputs / PROGRAM).rglob("*"):
        path.chmod(0o755)  # The command may be one of these files.
    (inputs / DATA).mkdir(exist_ok=True)
    (inputs / DATA).chmod(0o755)
    with python_environment(engine, supervise) as python:
        description = Description(
            image=python.image,
            mounts=[
                *python.mounts,
                *extra_mounts,
                Mount(inputs / PROGRAM, PROGRAM_FOLDER, writable=True),
                Mount(code_folder(code), CODE_FOLDER, writable=True),
                Mount(inputs / DATA, _PROFILE.input_folder),
            ],
            output_target=_PROFILE.output_folder,
            output_folder=outputs,
            limits=algorithm.limits,
            command=command,
            working_directory=PROGRAM_FOLDER,
            gpu=algorithm.gpu,
        )
        return engine.run(description, supervise)
