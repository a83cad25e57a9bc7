"""Look up the ground truth and settings that a phase is scored by, or is about to be scored by.

An import compares these with a challenge's files, and an export or a copy writes them out.
"""

from dataclasses import dataclass

from pydantic import JsonValue

from challenge.domain.blueprints import AlgorithmBlueprint, FileContent, portable_name
from challenge.domain.protocols import algorithm_setup, rescoring
from challenge.domain.protocols.verifier_settings import SettingsChecker, SettingValues
from challenge.models import Phase, Protocol, StoredFile, TruthUpload


@dataclass(frozen=True)
class Planned:
    """What an imported definition gives a phase to be scored by. A file that it does not name is None."""

    ground_truth: FileContent | None
    settings: SettingValues
    algorithm: AlgorithmBlueprint | None
    inputs: FileContent | None


@dataclass(frozen=True)
class ScoringInputs:
    """One version of a phase's ground truth file and scoring settings, and of how it runs algorithms."""

    kind: str
    file: StoredFile | None
    name: str
    digest: str | None  # The digest of the ground truth's files, known once a worker has validated them.
    # The settings as they are stored, followed by other spellings of them: validation rewrites the ids in
    # `exclude`, and a migration may fill in a default, so the organizers' own version may differ.
    spellings: list[dict[str, JsonValue]]
    algorithm: dict[str, JsonValue] | None
    inputs: StoredFile | None  # The archive of the hidden inputs on which algorithms run.
    inputs_name: str

    @property
    def settings(self) -> dict[str, JsonValue]:
        return self.spellings[0]

    def has_ground_truth(self, ground_truth: FileContent | None) -> bool:
        """Return whether an imported challenge definition names this same ground truth, or names none and so
        keeps it.
        """
        if ground_truth is None or ground_truth.digest == self.digest:
            return True
        same_name = portable_name(ground_truth.name) == portable_name(self.name)
        return same_name and self.file is not None and self.file.sha256 == ground_truth.sha256

    def has_settings(self, settings: SettingValues, checker: SettingsChecker) -> bool:
        """Return whether the given scoring settings equal the ones in this object, once defaults are filled
        in.
        """
        return any(checker.check(self.kind, each).with_defaults == settings for each in self.spellings)

    def has_inputs(self, inputs: FileContent | None) -> bool:
        """Return whether an imported definition names these same hidden inputs, or names none."""
        return inputs is None or (self.inputs is not None and self.inputs.sha256 == inputs.sha256)

    def algorithm_section(self, inputs_path: str | None = None) -> AlgorithmBlueprint:
        """Return the settings for running algorithms as a section of a challenge's definition."""
        return AlgorithmBlueprint.model_validate({**(self.algorithm or {}), "inputs": inputs_path})

    def has_algorithm(self, planned: Planned) -> bool:
        return planned.algorithm is None or self.algorithm_section().settings == planned.algorithm.settings

    def matches(self, planned: Planned, checker: SettingsChecker) -> bool:
        return (
            self.has_ground_truth(planned.ground_truth)
            and self.has_settings(planned.settings, checker)
            and self.has_inputs(planned.inputs)
            and self.has_algorithm(planned)
        )


def latest(phase: Phase) -> ScoringInputs:
    """Return the ground truth and settings that a phase is changing to, or else those that it has."""
    return upcoming(phase) or present(phase)


def present(phase: Phase) -> ScoringInputs:
    """Return the ground truth and settings that a phase is scored by, or else those last uploaded for it."""
    if phase.protocol is not None:
        return _of_protocol(phase.protocol, phase.task.kind)
    return last_uploaded(phase) or ScoringInputs(
        phase.task.kind, None, "", None, [phase.first_settings], **algorithm_setup.current(phase)
    )


def upcoming(phase: Phase) -> ScoringInputs | None:
    """Return the ground truth and settings that are being validated or re-scored under, if there are any."""
    if rescore := rescoring.under_way(phase):
        return _of_protocol(rescore.new, phase.task.kind)
    upload = phase.truth_uploads.filter(status=TruthUpload.Status.VALIDATING, base=None).first()
    return _of_upload(upload, phase.task.kind) if upload else None


def last_uploaded(phase: Phase) -> ScoringInputs | None:
    """Return the ground truth and settings of a phase's last upload, whatever became of it."""
    upload = phase.truth_uploads.last()
    return _of_upload(upload, phase.task.kind) if upload else None


def failed_attempt(phase: Phase, planned: Planned, checker: SettingsChecker) -> TruthUpload | None:
    """Return a phase's last upload if it had exactly this ground truth and settings, and was not accepted."""
    last = phase.truth_uploads.last()
    if last is None or last.base_id or last.status in (last.Status.VALIDATING, last.Status.ACCEPTED):
        return None
    in_use = present(phase)
    tried = _of_upload(last, phase.task.kind)
    if in_use.has_ground_truth(planned.ground_truth):
        same_ground_truth = last.file == in_use.file
    else:
        same_ground_truth = tried.has_ground_truth(planned.ground_truth)
    same_inputs = tried.has_inputs(planned.inputs) if planned.inputs else tried.inputs == in_use.inputs
    same_settings = tried.has_settings(planned.settings, checker) and tried.has_algorithm(planned)
    return last if same_ground_truth and same_inputs and same_settings else None


def _of_protocol(protocol: Protocol, kind: str) -> ScoringInputs:
    # An upgrade of the scoring code makes a new protocol of the same files and settings. The organizers' own
    # spelling is then in the upload of the earlier one.
    uploads = TruthUpload.objects.filter(
        phase=protocol.phase_id, protocol__truth_sha256=protocol.truth_sha256
    )
    pairs = uploads.values_list("settings", "protocol__settings")
    spellings = [protocol.settings, *(given for given, stored in pairs if stored == protocol.settings)]
    return ScoringInputs(
        kind,
        protocol.truth,
        protocol.truth_name,
        protocol.truth_sha256,
        spellings,
        **algorithm_setup.of(protocol),
    )


def _of_upload(upload: TruthUpload, kind: str) -> ScoringInputs:
    return ScoringInputs(
        kind, upload.file, upload.filename, None, [upload.settings], **algorithm_setup.of(upload)
    )
