"""What a Codabench bundle becomes, and what is refused. No program runs."""

import io
from datetime import UTC, datetime

import pytest
from PIL import Image

from challenge.domain.definitions.challenge_files import importing
from challenge.domain.definitions.challenge_files.codabench import html
from challenge.domain.definitions.challenge_files.document import InvalidChallengeFiles
from challenge.models import Challenge
from challenge.web.markdown import rendering
from tests.site.challenges.test_challenge_files import NEW, bring, send, unzipped
from tests.site.codabench.bundles import CODE_TASK, COLUMNS, FILES, PHASE, TASK, bundle, files
from tests.support.files import write, zipped

pytestmark = pytest.mark.django_db


def translate(tmp_path, data):
    """Return a bundle's definition, its notes, and the files in each of its zips."""
    path = data if not isinstance(data, bytes) else write(tmp_path / "bundle.zip", data)
    with importing.prepare(path, by=None) as prepared:
        zips = {
            key: unzipped(prepared.source.local[key].read_bytes())
            for key, content in prepared.proposal.contents.items()
            if content.name.endswith(".zip")
        }
        return prepared.proposal.blueprint, "\n".join(prepared.plan.notes), zips


def picture():
    stream = io.BytesIO()
    Image.new("RGB", (4, 4)).save(stream, "PNG")
    return stream.getvalue()


def test_a_folder_and_its_zip_give_the_same_phases_quotas_and_columns(tmp_path):
    last = {"name": "Final", "index": 1, "start": "2020-03-01 12:00+02:00", "end": "4-1-2020", "tasks": [1]}
    last |= {"max_submissions": 1, "max_submissions_per_day": 0, "hide_output": True, "auto_migrate": True}
    contents = files(
        {"logo.png": picture()},
        image="logo.png",
        docker_image="org/image:1",
        tasks=[CODE_TASK, TASK | {"index": 1}],
        phases=[last, PHASE | {"execution_time_limit": 30}],
    )
    for name, data in contents.items():
        write(tmp_path / "folder" / name, data)
    challenge, notes, zips = translate(tmp_path, tmp_path / "folder")
    assert (challenge, notes, zips) == translate(tmp_path, zipped(contents))

    assert (challenge.slug, challenge.rules, challenge.banner) == ("doubling", "Be fair.", "logo.png")
    assert [(page.slug, page.text) for page in challenge.pages] == [("about", "Double each number.")]
    first, final = challenge.tasks[0].phases
    assert (first.opens_at, first.closes_at) == (datetime(2020, 1, 2, tzinfo=UTC), None)
    assert final.opens_at == datetime(2020, 3, 1, 10, tzinfo=UTC)
    assert (first.daily_quota, first.total_quota, first.private) == (5, 100, False)
    assert (final.daily_quota, final.total_quota, final.private) == (None, 1, True)
    assert (first.primary_metric, first.tie_breaks) == ("error", ["right"])
    assert first.settings["lower_is_better"] == ["error"]
    assert first.settings["labels"] == {"right": "Right answers"}
    assert (first.algorithm.profile, first.algorithm.limits.seconds, final.algorithm) == (
        "codabench",
        30,
        None,
    )
    assert zips[first.truth]["reference_data/answers.json"] == b"[2, 4, 10]"
    assert sorted(zips[first.algorithm.inputs]) == [
        "ingestion_program/metadata",
        "ingestion_program/run.py",
        "input_data/numbers.json",
    ]
    for words in ("Final ended on 2020-04-01", "org/image:1", "solutions", "auto_migrate"):
        assert words in notes


@pytest.mark.parametrize(
    ("path", "offered"),
    [("kit", ["model.py"]), ("dev", ["notes.txt"]), ("dev/input/", None), ("solution", None)],
)
def test_no_download_holds_hidden_data(tmp_path, path, offered):
    truth = FILES["dev/reference/answers.json"]
    beside = {"kit/copy.txt": truth, "kit/inner.zip": zipped({"a": truth}), "dev/notes.txt": b"Public."}
    challenge, notes, zips = translate(tmp_path, bundle(beside, phases=[PHASE | {"starting_kit": path}]))
    attached = [list(zips[each.file]) for each in challenge.tasks[0].phases[0].attachments]
    assert attached == ([offered] if offered else [])
    assert f"in {path}. A download never gets reference data" in notes


def test_each_task_of_a_phase_becomes_a_task(tmp_path):
    tasks = [TASK | {"name": "Liver"}, TASK | {"index": 7, "name": "Lung"}]
    challenge, notes, _ = translate(tmp_path, bundle(tasks=tasks, phases=[PHASE | {"tasks": [7, 0]}]))
    assert [task.title for task in challenge.tasks] == ["Lung", "Liver"]
    assert "one submission to all tasks of First try" in notes


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"version": 1.5}, "this bundle has version 1.5"),
        ({"version": None}, "this bundle has version 1,"),
        ({"tasks": [CODE_TASK | {"ingestion_only_during_scoring": True}]}, "ingestion_only_during_scoring"),
        ({"tasks": [{"index": 0, "key": "1234"}]}, "stored on Codabench"),
        ({"tasks": [TASK | {"scoring_program": "kit"}]}, "kit has no metadata.yaml"),
        ({"tasks": [TASK | {"reference_data": "../beside"}]}, "../beside is not inside"),
        ({"tasks": [TASK | {"reference_data": "gone"}]}, "gone is not in what was sent"),
        ({"phases": [PHASE | {"tasks": [3]}]}, "no task has the index 3"),
        ({"phases": [PHASE | {"end": "June 2030"}]}, "'June 2030' cannot be read as a time"),
        ({"phases": [PHASE | {"end": "2030-06-30 12:00 XYZT"}]}, "cannot be read as a time"),
        ({"terms": "dev/reference/answers.json"}, "part of the hidden data"),
        ({"leaderboards": [{"columns": [COLUMNS[0] | {"computation": "avg"}]}]}, "computed from other"),
        ({"leaderboards": [{"columns": [COLUMNS[0] | {"key": "rank"}]}]}, "a column rank of its own"),
    ],
)
def test_a_bundle_that_cannot_be_translated_is_refused_by_name(tmp_path, keys, words):
    with pytest.raises(InvalidChallengeFiles, match=r"competition\.yaml line \d+: ") as refusal:
        translate(tmp_path, bundle(**keys))
    assert words in refusal.value.message


@pytest.mark.parametrize(
    ("text", "is_html", "expected"),
    [
        (
            "<h2>A &amp; B</h2>\n  <p>It is <b>2*3</b>.</p>",
            True,
            "<h2>A &amp; B</h2><p>It is <strong>2*3</strong>.</p>",
        ),
        ("<ol><li>a<ul><li>b</ul><li>c</ol>", True, "<ol><li>a<ul><li>b</li></ul></li><li>c</li></ol>"),
        ("<table><tr><th>a</th></tr>\n<tr><td>1|2</td></tr></table>", True, "<td>1|2</td>"),
        ("<pre>a  <b>*b*</b></pre>", True, "<pre><code>a  *b*</code></pre>"),
        (
            'See <a href="/a b">*this*</a>.',
            False,
            '<a href="/a%20b" rel="noopener noreferrer"><em>this</em></a>',
        ),
        ("Type `<b>` and <name>.", False, "<p>Type <code>&lt;b&gt;</code> and &lt;name&gt;.</p>"),
        ("One\n\n<script>\nalert(1)\n</script>\n\nTwo", False, "<p>One</p><p>Two</p>"),
        ('<p onclick="x()">&lt;script&gt;</p>', True, "<p>&lt;script&gt;</p>"),
        ('<a href="javascript:x()">a</a>', True, "<p>[a](javascript:x%28%29)</p>"),
    ],
)
def test_html_is_shown_as_it_was_meant_and_stays_harmless(text, is_html, expected):
    markdown, _ = html.to_markdown(text, is_html=is_html)
    assert expected in rendering.render_plain(markdown).replace("\n", "")


def test_the_browser_imports_a_draft_and_a_second_import_changes_only_what_differs(world):
    root = world.admin()
    beside = {"about.md": b'<img src="img/a.png" alt="Plot">', "img/a.png": picture()}
    assert "Not carried over: docker_image" in bring(root, bundle(beside), url=NEW)
    challenge = Challenge.objects.get()
    assert (challenge.published, challenge.pages.get().text) == (False, "![Plot](img/a.png)")
    assert challenge.pictures.get().name == "a.png"
    assert "`slug: NAME` in competition.yaml" in send(root, bundle(), url=NEW)[1]
    own = "/challenges/doubling/manage/as-files/"
    assert "Nothing to change" in send(root, bundle(beside), url=own)[1]
    assert "title: Doubling → Twice" in send(root, bundle(beside, title="Twice"), url=own)[1]


def test_a_drafts_overview_points_out_a_deadline_that_has_passed(world):
    root = world.admin()
    bring(root, bundle(phases=[PHASE | {"end": "2020-02-01"}]), url=NEW)
    assert "First try: its deadline has passed" in root.page("/challenges/doubling/manage/")
