"""A phase that takes algorithms in challenge.yaml: import, preview, export and copy. No algorithm runs."""

import json

import jsonschema_rs
import pytest
import yaml
from django.utils import timezone

from challenge.domain.definitions import copying
from challenge.models import AuditEvent, Challenge, Phase, TruthUpload
from tests.site.challenges.test_challenge_files import NEW, YAML, bring, export, send, unzipped
from tests.support.files import zipped

LABELS = b"id,label\ne,1\na,1\nb,0\n"
FILES = {"labels.csv": LABELS, **{f"scans/{case}.txt": f"HIDDEN-{case}".encode() for case in "eab"}}
FIRST = {"examples": ["e"], "profile": "flare", "limits": {"seconds": 30}}


def definition(algorithm, *lines):
    lines = ["settings: {task: binary}", f"algorithm: {json.dumps(algorithm)}", *lines]
    return YAML.replace("kind: gap", "kind: classification") + "".join(f"        {line}\n" for line in lines)


WHOLE = definition(FIRST | {"inputs": "scans"}, "truth: labels.csv", "shows_costs: true")


def section(files):
    return yaml.safe_load(files["challenge.yaml"])["tasks"][0]["phases"][0]["algorithm"]


@pytest.mark.slow
def test_import_export_and_copy_keep_the_inputs_with_the_ground_truth(world):
    root = world.admin()
    preview = bring(root, WHOLE, FILES, url=NEW)
    assert "inputs: scans," in preview
    assert "algorithm limit seconds: 600 → 30" in preview
    assert "Nothing to change" in send(root, WHOLE, FILES)[1]  # It is still being validated.
    world.work()
    phase = Phase.objects.get()
    assert (phase.takes_algorithms, phase.shows_costs) == (True, True)
    assert (phase.protocol.algorithm["profile"], phase.protocol.algorithm["limits"]["seconds"]) == (
        "flare",
        30,
    )
    assert sorted(phase.protocol.batches.values_list("split", "cases")) == [
        ("all", ["a"]),
        ("all", ["b"]),
        ("example", ["e"]),
    ]
    assert "Nothing to change" in send(root, WHOLE, FILES)[1]

    without = unzipped(export(root))
    assert [name for name in without if "truth/" in name] == ["truth/.gitignore"]
    assert ("inputs" in section(without), section(without)["examples"]) == (False, ["e"])
    assert "Nothing to change" in send(root, zipped(without))[1]
    whole = unzipped(export(root, ground_truth="on"))
    assert section(whole)["inputs"] == "truth/gap/p.inputs/scans.zip"
    assert unzipped(whole["truth/gap/p.inputs/scans.zip"])["a.txt"] == b"HIDDEN-a"
    assert AuditEvent.objects.filter(
        after__inputs=phase.protocol.inputs_id, action="truth.downloaded"
    ).exists()
    assert "Nothing to change" in send(root, zipped(whole))[1]
    schema = json.loads(whole["challenge.schema.json"])
    jsonschema_rs.validate({"$ref": "#/$defs/AlgorithmBlueprint", "$defs": schema["$defs"]}, section(whole))

    windows = {phase.pk: copying.Window(timezone.now(), None)}
    for slug, with_truth in (("with", True), ("without", False)):
        copying.copy(
            phase.challenge, slug=slug, title=slug, windows=windows, with_truth=with_truth, by=root.user
        )
    upload = TruthUpload.objects.get(phase__task__challenge__slug="with")
    assert (upload.algorithm, upload.inputs) == (phase.protocol.algorithm, phase.protocol.inputs)
    bare = Phase.objects.get(task__challenge__slug="without")
    assert (bare.takes_algorithms, bare.truth_uploads.count()) == (True, 0)
    assert bare.first_algorithm == phase.protocol.algorithm | {"examples": []}

    assert "cannot change between result files and algorithms" in send(root, definition(None))[1]
    changed = bring(root, WHOLE, FILES | {"scans/b.txt": b"A better scan"})
    assert ("inputs: scans," in changed, "truth: labels.csv" in changed) == (True, False)


def test_settings_wait_for_the_ground_truth(world):
    root = world.admin()
    bring(root, definition(FIRST), url=NEW)
    phase = Phase.objects.get()
    assert (phase.takes_algorithms, phase.first_algorithm["examples"]) == (True, ["e"])
    assert "Nothing to change" in send(root, definition(FIRST))[1]
    assert section(unzipped(export(root)))["limits"]["seconds"] == 30
    page = root.page(f"/challenges/c/manage/phases/{phase.pk}/truth/")
    assert 'name="algorithm-seconds" value="30"' in page
    assert "Upload an algorithm" not in root.page("/challenges/c/tasks/gap/")
    assert "Send your algorithm as a container image" in root.page("/challenges/c/tasks/gap/")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (definition({"limits": {"second": 1}}), "line 12: there is no key 'second'. Did you mean seconds?"),
        (definition({"limits": {"seconds": 0}}), "line 12: seconds: it should be greater than or equal to 1"),
        (definition(FIRST | {"inputs": "gone"}), "line 12: inputs: gone is not in what was sent"),
        (definition(FIRST | {"inputs": "../up"}), "is not inside the challenge's folder"),
        (definition(FIRST | {"inputs": "scans"}), "Give `truth` too."),
        (definition(FIRST, "truth: labels.csv"), "needs an archive of the cases' inputs too"),
        (definition({"inputs": "scans"}, "truth: labels.csv"), "examples: List should have at least 1 item"),
    ],
)
def test_a_wrong_section_is_refused_with_its_line(world, text, message):
    assert message in send(world.admin(), text, FILES, url=NEW)[1]
    assert not Challenge.objects.exists()
