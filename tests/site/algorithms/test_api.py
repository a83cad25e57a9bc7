"""Algorithms through the HTTP API: what a phase takes, weights, sending an image again, and the status."""

import hashlib
import io
import zipfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from challenge.models import AlgorithmRun
from tests.site.algorithms.test_pages import INPUTS, copying, segmentation_phase, work_until
from tests.site.support.algorithms import image
from tests.site.support.tus import BYTES, TUS, Sending, metadata
from tests.site.support.world import api
from tests.support.container_images import tar_of


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def send_ahead(person, data, name):
    client = Client(headers=person.headers | TUS)
    declared = {"Upload-Length": str(len(data)), "Upload-Metadata": metadata(filename=name)}
    url = client.post("/api/v1/uploads", headers=declared)["Location"]
    assert client.patch(url, data, BYTES, headers={"Upload-Offset": "0"}).status_code == 204
    return url.rpartition("/")[2]


@pytest.mark.slow
def test_weights_images_and_the_status_of_an_algorithm(world, settings):
    settings.IMAGE_LIMIT_BYTES = 25 * 10**9
    phase = segmentation_phase(world, shows_costs=True)
    ann, bob, task = world.participant(phase), world.participant(phase, "bob"), api(phase)
    [described] = Client().get(task).json()["phases"]
    assert (described["takes_algorithms"], described["max_bytes"]) == (True, 25 * 10**9)
    assert (described["algorithm"]["profile"], described["algorithm"]["limits"]["seconds"]) == (
        "medalist",
        45,
    )

    small, large = (tar_of({"name.txt": name}) for name in ("small", "large"))
    ann.api.post(f"{task}/weights", {"file": SimpleUploadedFile("small.tar", small)})
    stored = ann.api.post(f"{task}/weights", {"upload": send_ahead(ann, large, "large.tar")})
    assert stored.json() == {"name": "large.tar", "size": len(large), "sha256": sha256(large)}
    assert ann.api.post(f"{task}/weights").json()["code"] == "no-file"
    assert bob.api.delete(f"{task}/weights/{sha256(small)}").status_code == 204  # They are not his.
    listed = ann.api.get(f"{task}/weights").json()["weights"]
    assert [each["name"] for each in listed] == ["large.tar", "small.tar"]

    archive = image(copying())
    for wrong in (sha256(small), "small.tar"):
        assert bob.post(phase, archive, "image.tar", {"weights": wrong}).json()["code"] == "no-weights"
    sending = Sending(ann, phase, len(archive), filename="image.tar", weights=sha256(small))
    first = sending.patch(0, archive)["Submission-Id"]
    work_until(world, lambda: AlgorithmRun.objects.exclude(finished_at=None).count() == 2)
    status = ann.run(first)["algorithm"]
    assert (status["stage"], status["cases_done"], status["cases"]) == ("run-cases", 1, 2)
    assert [each["state"] for each in status["stages"]] == ["done"] * 3 + ["current"] + ["ahead"] * 2
    [example] = status["examples"]
    assert (example["cases"], example["cause"], example["exit_status"]) == (["shown"], "succeeded", 0)
    assert example["log"] == ann.api.get(example["log_url"]).text == "<i>Reading</i> shown.nii small\n"
    outputs = zipfile.ZipFile(io.BytesIO(ann.api.get(example["outputs_url"]).getvalue()))
    assert outputs.read("shown.nii") == INPUTS["shown.nii"]
    hidden = AlgorithmRun.objects.get(log__contains="open1")
    for name in ("log", "outputs"):
        assert ann.api.get(f"/api/v1/submissions/{first}/runs/{hidden.pk}/{name}").status_code == 404
        assert bob.api.get(example[f"{name}_url"]).status_code == 404
    world.work()
    assert ann.run(first)["metrics"]["dice"] == pytest.approx((2 / 3 + 3 / 4) / 2)
    AlgorithmRun.objects.update(seconds=1.5, peak_memory_bytes=10**6)
    [entry] = Client().get(f"{task}/leaderboard").json()["entries"]
    assert entry["costs"] == {"seconds": 3, "peak_memory_bytes": 10**6}

    assert ann.api.get(f"{task}/images").json()["images"] == [
        {"name": "image.tar", "size": len(archive), "sha256": sha256(archive), "submission": first}
    ]
    assert bob.api.get(f"{task}/images").json() == {"images": []}
    assert bob.api.post(f"{task}/resubmissions", {"submission": first}).status_code == 404
    same = ann.api.post(f"{task}/resubmissions", {"submission": first, "weights": sha256(small)})
    assert (same.status_code, same.json()["id"]) == (200, first)
    other = ann.api.post(f"{task}/resubmissions", {"submission": first, "weights": sha256(large)})
    assert (other.status_code, ann.run(other.json()["id"])["algorithm"]["weights"]) == (201, sha256(large))
    assert ann.api.delete(f"{task}/weights/{sha256(large)}").status_code == 204
    assert [each["name"] for each in ann.api.get(f"{task}/weights").json()["weights"]] == ["small.tar"]
