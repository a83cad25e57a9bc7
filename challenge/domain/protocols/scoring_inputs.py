"""The truth and settings that a phase is scored by, or is about to be."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from challenge.domain.blueprints import Content, full_settings, portable_name
from challenge.domain.protocols import rescoring
from challenge.models import Phase, Protocol, StoredFile, TruthUpload


@dataclass(frozen=True)
class Basis:
    file: StoredFile | None
    name: str
    digest: str | None  # Known once a worker has validated it.
    spellings: list[dict[str, Any]]  # Of its settings: validation rewrites the ids in `exclude`.

    @property
    def settings(self) -> dict[str, Any]:
        return self.spellings[0]

    def has_truth(self, truth: Content | None) -> bool:
        """To name no truth is to keep it."""
        if truth is None or truth.digest == self.digest:
            return True
        same_name = portable_name(truth.name) == portable_name(self.name)
        return same_name and self.file is not None and self.file.sha256 == truth.sha256

    def matches(self, truth: Content | None, settings: Mapping[str, Any]) -> bool:
        return self.has_truth(truth) and settings in self.spellings


def latest(phase: Phase) -> Basis:
    return coming(phase) or present(phase)


def present(phase: Phase) -> Basis:
    """Without a protocol it is the last attempt, as on the truth page."""
    if phase.protocol is not None:
        return _of_protocol(phase.protocol, phase.task.kind)
    if upload := phase.truth_uploads.last():
        return _of_upload(upload, phase.task.kind)
    return Basis(None, "", None, [full_settings(phase.task.kind, phase.first_settings)])


def coming(phase: Phase) -> Basis | None:
    if rescore := rescoring.under_way(phase):
        return _of_protocol(rescore.new, phase.task.kind)
    upload = phase.truth_uploads.filter(status=TruthUpload.Status.VALIDATING, base=None).first()
    return _of_upload(upload, phase.task.kind) if upload else None


def failed_attempt(phase: Phase, truth: Content | None, settings: Mapping[str, Any]) -> TruthUpload | None:
    """The last upload, if it was of this very truth and these settings, and came to nothing."""
    last = phase.truth_uploads.last()
    if last is None or last.base_id or last.status in (last.Status.VALIDATING, last.Status.ACCEPTED):
        return None
    now, tried = present(phase), _of_upload(last, phase.task.kind)
    same_truth = last.file == now.file if now.has_truth(truth) else tried.has_truth(truth)
    return last if same_truth and settings == tried.settings else None


def _of_protocol(protocol: Protocol, kind: str) -> Basis:
    sent = TruthUpload.objects.filter(protocol=protocol).values_list("settings", flat=True)
    spellings = [full_settings(kind, settings) for settings in (protocol.settings, *sent)]
    return Basis(protocol.truth, protocol.truth_name, protocol.truth_sha256, spellings)


def _of_upload(upload: TruthUpload, kind: str) -> Basis:
    return Basis(upload.file, upload.filename, None, [full_settings(kind, upload.settings)])
