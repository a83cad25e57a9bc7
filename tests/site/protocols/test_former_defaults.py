"""A segmentation phase from before presets keeps its labels, its case ids and its protocol."""

import json
from importlib import import_module

import numpy as np
import pytest
from django.apps import apps
from django.core.files.base import ContentFile

from challenge.domain.common import files, rubrics
from challenge.domain.operations.integrity import results
from challenge.domain.protocols import scoring_inputs
from challenge.domain.protocols.verifier_settings import SettingsChecker
from challenge.models import Protocol, TruthUpload
from evaluation.pipeline import kinds
from tests.support.files import nifti

migration = import_module("challenge.migrations.0013_segmentation_defaults")
TRUTH = {"a_seg.nii": nifti(np.ones((2, 1, 1), np.uint8))}
FORMER_SETTINGS = ("exclude", "labels", "tolerance_mm", "missing", "groups", "pictures")


def former_phase(world, truth, **settings):
    """Make a phase, and take out of its protocol and rubric what the first release did not store."""
    phase = world.phase(truth, kind="segmentation", settings=settings | {"strip_suffixes": []})
    stored = {name: phase.protocol.settings[name] for name in FORMER_SETTINGS} | {"labels": None}
    rubric = rubrics.of(phase.protocol).model_dump(mode="json") | {"settings": stored}
    Protocol.objects.update(settings=stored, rubric=files.store(ContentFile(json.dumps(rubric).encode())))
    TruthUpload.objects.update(settings={})
    migration.keep_labels_and_case_ids(apps, None)
    phase.refresh_from_db()
    return phase


def test_the_protocol_gets_amos_labels_and_the_same_import_changes_nothing(world):
    phase = former_phase(world, TRUTH, preset="amos")
    settings = phase.protocol.settings
    assert (len(settings["labels"]), settings["labels"]["6"], settings["strip_suffixes"]) == (15, "liver", [])
    assert kinds.read_settings("segmentation", settings).model_dump(mode="json") == settings
    checker = SettingsChecker()
    planned = scoring_inputs.Planned(None, checker.check("segmentation", {}).with_defaults, None, None)
    assert scoring_inputs.present(phase).matches(planned, checker)
    assert results._differences_from_rubric(phase.protocol, rubrics.of(phase.protocol)) == []


def test_labels_from_a_dataset_json_are_not_written(world):
    phase = former_phase(world, TRUTH | {"Dataset.json": b'{"labels": {"1": "tumour"}}'})
    assert phase.protocol.settings["labels"] is None


@pytest.mark.slow
def test_correcting_such_a_phase_lists_only_the_setting_that_changes(world):
    phase = former_phase(world, TRUTH, preset="amos")
    world.participant(phase).submit(phase, TRUTH)
    world.work()
    olga = world.organizer(phase)
    page = f"/challenges/c/manage/phases/{phase.pk}/truth/"
    olga.press(page, "Start the re-score", reason="Wider.", **{"settings-tolerance_mm": "2"})
    world.work()
    preview = olga.browser.get(page).context["preview"]
    assert ([change.name for change in preview.rules], preview.submissions) == (["tolerance_mm"], [])
