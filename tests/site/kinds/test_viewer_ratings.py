"""An exported picture that cannot be checked earns its part once the organizers have rated it."""

import io
import re

import pytest
from PIL import Image

from challenge.domain.protocols import ratings
from tests.site.support.world import MANAGE
from tests.support.files import read_folder
from tests.support.viewer import generated

pytestmark = pytest.mark.long


def zoomed(side):
    """Return the solution, with pictures that are not of the images' own size."""
    files = read_folder(generated("T05") / "solution")
    for name in [name for name in files if name.endswith(".jpg")]:
        Image.open(io.BytesIO(files[name])).resize((side, side)).save(buffer := io.BytesIO(), "JPEG")
        files[name] = buffer.getvalue()
    return files


def rate(organizer, url, answers):
    for answer in answers:
        page = organizer.page(url)
        assert re.search(r"Does an exported picture show CXR-0\d with the rectangle", page)
        assert 'src="data:image/jpeg' in page
        organizer.do(url, answer, **dict(re.findall(r'name="(case|key)" value="([^"]+)"', page)))


def test_each_box_earns_its_share_only_by_a_frozen_yes(world):
    phase = world.phase(read_folder(generated("T05") / "truth"), kind="viewer", feedback="summary")
    ann, olga = world.participant(phase), world.organizer(phase)
    run = ann.submit(phase, zoomed(700))
    ann.submit(phase, {"T05/output/boxes.tsv": b"CXR-01\tnone"})  # The latest is not the best.
    world.work()

    def standing():
        metrics = ann.run(run)["metrics"]
        return metrics["score"], metrics["unrated"], "awaits a look" in ann.page(f"/submissions/{run}/")

    assert (standing(), world.board(phase, "score")) == ((0.85, 0.15, True), [(1, "ann", 0.85)])
    assert "3 items of the submissions still to be rated" in olga.page(f"{MANAGE}phases/{phase.pk}/")
    rate(olga, url := f"{MANAGE}phases/{phase.pk}/rating/", ["yes", "no", "yes"])
    assert (standing(), ratings.reveal_obstacles(phase)) == (
        (0.85, 0.15, True),
        ["The human ratings do not count in the scores yet. Freeze the ratings to apply them."],
    )

    olga.do(url, "freeze", reason="The pictures were rated.")
    world.work()
    assert olga.switch(phase) is None
    phase.refresh_from_db()
    assert (standing(), ratings.reveal_obstacles(phase)) == ((0.95, 0, False), [])  # 85% and 2/3 of 15%.

    other_pictures = ann.submit(phase, zoomed(701))
    world.work()
    assert (ann.run(other_pictures)["metrics"]["score"], world.board(phase, "score")[0][2]) == (0.85, 0.95)
