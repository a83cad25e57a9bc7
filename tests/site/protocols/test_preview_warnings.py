"""A re-score's preview shows the warnings about the ground truth that would come into use."""

from django.core.files.base import ContentFile

from challenge.domain.common import files, rubrics
from challenge.domain.protocols import previews
from challenge.models import Protocol
from tests.site.support.world import truth_page


def test_the_preview_has_the_new_ground_truths_warnings(world):
    rows = "id,question,answer\nq1,Which organ?,liver\nq2,Which side?,{}\n"
    phase = world.phase({"truth.csv": rows.format("left").encode()}, kind="vqa")
    ann, olga = world.participant(phase), world.organizer(phase)
    ann.submit(phase, b"id,answer\nq1,liver\nq2,left\n", "answers.csv")
    assert olga.correct(phase, {"truth.csv": rows.format("B").encode()}) is None
    world.work()
    preview = olga.page(truth_page(phase)).split('<section id="rescore">')[1].split("</section>")[0]
    assert "no options, so a team that answers with the option text is marked wrong: q2" in preview


def test_a_warning_that_an_earlier_release_worded_differently_is_not_new(world):
    phase = world.phase({"truth.csv": b"id,question,answer\nq1,Which side?,B\n"}, kind="vqa")
    world.participant(phase).submit(phase, b"id,answer\nq1,left\n", "answers.csv")
    rubric = rubrics.of(phase.protocol)
    reworded = [warning.model_copy(update={"message": "Other words."}) for warning in rubric.warnings]
    stored = files.store(
        ContentFile(rubric.model_copy(update={"warnings": reworded}).model_dump_json().encode())
    )
    Protocol.objects.update(rubric=stored)
    assert world.organizer(phase).correct(phase) is None
    world.work()
    preview = previews.preview(phase.rescores.get())
    assert (preview.new_warnings, len(preview.kept_warnings)) == ([], 1)
