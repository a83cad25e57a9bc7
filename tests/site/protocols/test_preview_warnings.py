"""A re-score's preview shows the warnings about the ground truth that would come into use."""

from tests.site.support.world import truth_page


def test_the_preview_has_the_new_ground_truths_warnings(world):
    rows = "id,question,answer\nq1,Which organ?,liver\nq2,Which side?,{}\n"
    phase = world.phase({"truth.csv": rows.format("left").encode()}, kind="vqa")
    ann, olga = world.participant(phase), world.organizer(phase)
    ann.submit(phase, b"id,answer\nq1,liver\nq2,left\n", "answers.csv")
    assert olga.correct(phase, {"truth.csv": rows.format("B").encode()}) is None
    world.work()
    preview = olga.page(truth_page(phase)).split('<section id="rescore">')[1].split("</section>")[0]
    assert "a letter for an answer but no options, so only the bare letter is right: q2" in preview
