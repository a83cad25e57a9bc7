"""A site refuses viewer ground truth that teams could work out, but never what a phase already has."""

import json
import tempfile
from functools import cache
from pathlib import Path

import pytest
from django.core.files.base import ContentFile
from django.utils import timezone

from challenge.domain.challenges import setup
from challenge.domain.common import files
from challenge.domain.errors import Refused
from challenge.domain.protocols import secrecy
from challenge.models import Phase, Protocol
from evaluation.viewer.generator import generate
from tests.site.support.world import truth_page
from tests.support.files import read_folder
from tests.support.tiers import needs

RANDOM, OTHER = 0xC3A5_1F07_9B64_E2D8_70B3_4C19_AF86_5D2E, 0x9E41_D7B0_26FC_835A_1B79_E0C4_62DF_A538


@cache
def truth(seed, task="T08"):
    """T08's study is one image, so it is quick to generate."""
    needs("a generated study")
    with tempfile.TemporaryDirectory() as folder:
        generate.generate([task], seed, Path(folder), processes=1)
        return read_folder(Path(folder, "truth"))


def upload(world, organizer, phase, content, **fields):
    """Upload on the phase's page, and return the messages with which the ground truth was refused."""
    assert organizer.correct(phase, content, **fields) is None
    world.work()
    phase.refresh_from_db()
    last = phase.truth_uploads.last()
    errors = [problem["message"] for problem in last.problems if problem["severity"] == "error"]
    assert last.status == ("refused" if errors else "accepted")
    return " ".join(errors)


def empty_phase(world, slug, **fields):
    return world.phase(None, kind="viewer", slug=slug, **{"feedback": "summary"} | fields)


def store_as_the_first_release_did(phase):
    with files.open_stored(phase.protocol.rubric) as stream:
        rubric = json.load(stream)
    del rubric["fingerprints"], rubric["guessable"]
    stored = files.store(ContentFile(json.dumps(rubric).encode()))
    Protocol.objects.filter(pk=phase.protocol_id).update(rubric=stored)


def accepted_unchecked(world, monkeypatch, content, **fields):
    with monkeypatch.context() as patch:
        patch.setattr(secrecy, "require_secret", lambda phase, rubric: None)
        phase = world.phase(content, kind="viewer", feedback="summary", **fields)
    store_as_the_first_release_did(phase)
    return Phase.objects.get(pk=phase.pk)


def test_a_guessable_seed_is_refused_even_without_its_file(world):
    olga = world.organizer(phase := empty_phase(world, "p"))
    without_file = {name: data for name, data in truth(42).items() if name != "seed.txt"}
    for content in (truth(42), without_file, without_file | {"seed.txt": str(RANDOM)}, truth(2**127)):
        assert "again without --seed" in upload(world, olga, phase, content)
    assert (phase.protocol, "a team could guess it" in olga.page(truth_page(phase))) == (None, True)
    assert upload(world, olga, phase, truth(RANDOM)) == ""


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        ({}, {"private": True}, "T08 would be private here, but the same data is public in"),
        ({"private": True}, {}, "T08 would be public here, but the same data is private in"),
        ({}, {"feedback": "none"}, "would be private here"),
        ({"private": True, "revealed_at": timezone.now()}, {"private": True}, "would be private here"),
        ({"private": True, "revealed_at": timezone.now()}, {}, None),
        ({}, {}, None),
    ],
)
def test_a_private_and_a_public_phase_cannot_share_a_study(world, first, second, words):
    olga = world.organizer(world.phase(truth(RANDOM), kind="viewer", **{"feedback": "summary"} | first))
    refusal = upload(world, olga, phase := empty_phase(world, "second", **second), truth(RANDOM))
    assert words in refusal if words else not refusal
    assert upload(world, olga, phase, truth(OTHER)) == ""


def test_a_study_is_recognized_under_other_names_and_with_other_bytes(world):
    olga = world.organizer(world.phase(truth(RANDOM), kind="viewer", feedback="summary"))
    [image] = (name for name in truth(RANDOM) if name.endswith(".dcm"))
    content = dict(truth(RANDOM))
    pixels = content.pop(image)
    content["T08/dicom/renamed.dcm"] = pixels[:-2] + bytes([pixels[-2] ^ 1, pixels[-1]])
    assert "same data is public" in upload(world, olga, empty_phase(world, "test", private=True), content)


def test_splits_csv_decides_what_is_private(world):
    olga = world.organizer(world.phase(truth(RANDOM), kind="viewer", feedback="summary"))
    phase = empty_phase(world, "second", private=True)
    public, private = ({"splits.csv": f"id,split\nT08,{split}\n"} for split in ("public", "private"))
    assert upload(world, olga, phase, truth(RANDOM) | public) == ""
    assert "would be private here" in upload(world, olga, phase, truth(RANDOM) | private)


@pytest.mark.long
def test_a_task_and_its_control_cannot_be_in_different_splits(world):
    olga = world.organizer(phase := empty_phase(world, "p"))
    splits = {"splits.csv": "id,split\nT03,private\nT19,public\n"}
    refusal = upload(world, olga, phase, truth(RANDOM, "T03") | truth(RANDOM, "T19") | splits)
    assert "same data into both the public and the private split: T03" in refusal


def test_another_challenge_counts_only_if_all_organizers_can_look_into_it(world):
    public = world.phase(truth(RANDOM), kind="viewer", challenge="other", feedback="summary")
    olga = world.organizer(public)
    (phase := empty_phase(world, "test", private=True)).challenge.organizers.add(olga.user)
    assert "same data is public" in upload(world, olga, phase, truth(RANDOM))
    stranger = world.organizer(phase, "sam")
    assert upload(world, stranger, phase, truth(RANDOM)) == ""


def test_a_phase_of_an_earlier_release_counts_as_the_public_one(world, monkeypatch):
    olga = world.organizer(accepted_unchecked(world, monkeypatch, truth(RANDOM)))
    phase = empty_phase(world, "test", private=True)
    assert "same data is public" in upload(world, olga, phase, truth(RANDOM))


def test_what_a_phase_already_has_can_be_validated_again_and_corrected(world, monkeypatch):
    accepted_unchecked(world, monkeypatch, truth(42))
    olga = world.organizer(phase := accepted_unchecked(world, monkeypatch, truth(42), slug="t", private=True))
    ground_truth = json.loads(truth(42)["T08/gold.json"])
    corrected = truth(42) | {
        "T08/gold.json": json.dumps(ground_truth | {"angle_deg": ground_truth["angle_deg"] + 0.1})
    }
    assert upload(world, olga, phase, None) == ""
    assert upload(world, olga, phase, corrected) == ""
    assert "without --seed" in upload(world, olga, phase, truth(43))


@pytest.mark.parametrize(("field", "value"), [("private", True), ("feedback", "none")])
def test_a_phase_cannot_be_made_private_while_another_shows_its_studies(world, field, value):
    world.phase(truth(RANDOM), kind="viewer", feedback="summary")
    shared, own = (
        world.phase(truth(seed), kind="viewer", slug=slug, feedback="summary")
        for seed, slug in ((RANDOM, "shared"), (OTHER, "own"))
    )

    assert (
        getattr(setup.save(own, {field: value}, by=None, confirmed=["private", f"feedback-{value}"]), field)
        == value
    )
    with pytest.raises(Refused, match="T08 would be private here"):
        setup.save(shared, {field: value}, by=None)
