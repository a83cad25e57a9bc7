"""Check and store the part of a protocol that says how algorithms are run, and on which hidden inputs."""

from typing import TypedDict

from django.core.files import File
from pydantic import JsonValue, ValidationError

from challenge.domain.common import files
from challenge.domain.errors import Conflict, Refused
from challenge.domain.protocols.verifier_settings import SettingValues
from challenge.models import Phase, Protocol, StoredFile, TruthUpload
from evaluation.algorithms.settings import AlgorithmSettings


class AlgorithmSetup(TypedDict):
    """The fields that a protocol and an upload of ground truth both have. For result files they are empty."""

    algorithm: dict[str, JsonValue] | None
    inputs: StoredFile | None
    inputs_name: str


def of(source: Protocol | TruthUpload) -> AlgorithmSetup:
    return {"algorithm": source.algorithm, "inputs": source.inputs, "inputs_name": source.inputs_name}


def current(phase: Phase) -> AlgorithmSetup:
    """Return a phase's set-up: the one in use, else the one last uploaded, else what it was created with."""
    if source := phase.protocol or phase.truth_uploads.last():
        return of(source)
    return {
        "algorithm": phase.first_algorithm if phase.takes_algorithms else None,
        "inputs": None,
        "inputs_name": "",
    }


def with_defaults(values: SettingValues) -> dict[str, JsonValue]:
    """Validate the settings for running algorithms and fill in their defaults, or refuse them."""
    try:
        return AlgorithmSettings.model_validate(values).model_dump(mode="json")
    except ValidationError as error:
        listed = "; ".join(
            f"{'.'.join(map(str, each['loc'])) or 'algorithm'}: {each['msg']}" for each in error.errors()
        )
        raise Refused("algorithm", f"Wrong settings for running algorithms. {listed}.") from None


def store(phase: Phase, algorithm: SettingValues | None, inputs: File[bytes] | None) -> AlgorithmSetup:
    """Return a phase's set-up with these changes, having stored any new inputs."""
    if not phase.takes_algorithms:
        if algorithm is not None or inputs is not None:
            message = "This phase takes result files, so it has no inputs or settings for algorithms."
            raise Refused("no-algorithms", message)
        return {"algorithm": None, "inputs": None, "inputs_name": ""}
    setup = current(phase)
    setup["algorithm"] = with_defaults((setup["algorithm"] or {}) if algorithm is None else algorithm)
    if inputs is not None:
        files.require_allowed_size(inputs.size)
        setup["inputs"], setup["inputs_name"] = files.store(inputs), inputs.name or "inputs"
    if setup["inputs"] is None:
        message = "This phase takes algorithms, so it needs an archive of the cases' inputs too. Upload both."
        raise Refused("no-inputs", message)
    return setup


def require_fitting(phase: Phase, setup: AlgorithmSetup) -> None:
    """Refuse a set-up if the locked phase has meanwhile changed between result files and algorithms."""
    if phase.takes_algorithms != (setup["algorithm"] is not None):
        raise Conflict("changed", "What this phase takes has just been changed. Upload the files again.")
