"""Targets, labels, submissions and scores. Expected scores are worked by hand."""

import hashlib
import json
from collections import Counter

import pytest

from evaluation.contract import BadTruth, Votes
from evaluation.intake import open_bundle
from evaluation.pipeline import kinds
from evaluation.pipeline.ratings import measure_agreement
from evaluation.prompts import labels
from evaluation.prompts.submitted_prompts import count_words
from evaluation.prompts.targets import read_targets
from tests.support import scoring
from tests.support.data import real_data
from tests.support.files import write, write_folder, zipped
from tests.support.images import BLUE, RED, dinov2, prompts_run, prompts_truth, real_images, tiny_dinov2

(TEMPLATE,) = kinds.load("prompts").truth_starters
TRUTH = prompts_truth()
RUN = prompts_run(1_000, [RED, RED, RED, BLUE], tube="a long black tube")


@pytest.fixture
def score(tmp_path):
    def score(run=RUN, truth=TRUTH, votes=None, **settings):
        if votes:
            rows = (f"{case};{key};{yes};{no}\n" for case, key, yes, no in votes)
            settings["ratings"] = write(
                tmp_path / "ratings.csv", f"Target;SHA256;Yes;No\n{''.join(rows)}".encode()
            )
        paths = write(tmp_path / "run.zip", zipped(run)), write(tmp_path / "truth.zip", zipped(truth))
        usual = tiny_dinov2() | {"images_per_target": 4, "detect_copies": False}
        return scoring.score(*paths, kind="prompts", **usual | settings)

    return score


def marks(result):
    return [result.metrics[name] for name in ("score", "accuracy", "conciseness", "provisional", "unrated")]


def on_images(case, *votes):
    return [
        (case, hashlib.sha256(RUN[f"{case}/{n}.png"]).hexdigest(), *each) for n, each in enumerate(votes, 1)
    ]


@pytest.mark.slow
def test_the_probe_scores_only_the_target_that_it_can_recognize(score):
    # Three of four tubes are red, and four words against a par of two: 3/4 × (0.75 + 0.25 × 1/2).
    result = score()
    assert marks(result) == [21 / 32, 3 / 4, 3 / 4, 6 / 10, 4 / 10]
    assert [case.metrics["score"] for case in result.cases] == [21 / 32, None]
    assert result.metrics["fd_dinov2_both"] > 0
    assert score(conciseness_weight=1).metrics["score"] == 3 / 8


def test_too_few_or_uninformative_labels_give_no_probe(score):
    rows = (
        f"Generate an image {'containing tube' if n % 2 else 'with 1 polyp'}.;{c}{n}.png\n"
        for c in ("red", "blue")
        for n in range(12)
    )
    shuffled = TRUTH | {"prompt-gt.csv": f"Prompt;Filename\n{''.join(rows)}".encode()}
    for truth in (prompts_truth(red=9), shuffled):
        assert marks(score(truth=truth)) == [None, None, 3 / 4, 2 / 10, 8 / 10]


def test_ratings_replace_the_probe_by_majority_with_half_for_a_tie(score):
    votes = on_images("tube", (0, 1), (1, 2), (1, 1), (2, 0)) + on_images("pylorus", *[(1, 0)] * 4)
    result = score(votes=votes)
    assert marks(result) == [
        (3 / 8 * 7 / 8 + 1) / 2,
        (3 / 8 + 1) / 2,
        3 / 4,
        2 / 10,
        0,
    ]  # The prompts are left.
    assert [image["credit"] for image in result.cases[0].details["images"]] == [None] * 4
    assert list(result.cases[0].revealing.values()) == [0, 0, 0.5, 1]
    assert result.provenance.ratings_sha256 == score(votes=votes[::-1]).provenance.ratings_sha256
    assert "ratings" not in result.provenance.settings


def test_a_prompt_that_does_not_ask_for_its_target_has_no_conciseness(score):
    key = "prompt:" + hashlib.sha256(b"a long black tube").hexdigest()
    assert marks(score(votes=[("tube", key, 0, 1), ("pylorus", key, 0, 1)]))[:3] == [9 / 16, 3 / 4, 1 / 2]


def test_a_rated_target_counts_for_every_submission_and_an_unrated_one_earns_nothing(score):
    result = score(votes=[("Pylorus", "0" * 64, 1, 0)])
    assert marks(result) == [21 / 64, 3 / 8, 3 / 4, 6 / 10, 4 / 10]
    assert [each.case for each in result.problems if each.code == "unrated"] == ["pylorus"]


@pytest.mark.slow
def test_repeats_within_a_target_are_flagged_and_held_by_their_share_of_it(score):
    twice, thrice = (RUN | {f"tube/{n}.png": RUN["tube/1.png"] for n in numbers} for numbers in ([4], [3, 4]))
    assert [flag.hold for flag in score(twice, detect_copies=True).flags] == [False]
    assert [flag.hold for flag in score(thrice, detect_copies=True).flags] == [True, True]


def test_flat_names_other_spellings_and_a_spreadsheet_score_the_same(score):
    flat = {f"my run/{name.replace('/', '_').upper()}": data for name, data in RUN.items() if "/" in name}
    table = "\ufeffPrompt;Target\r\nthe pylorus;Pylorus\r\n a long  black tube ;TUBE\r\n".encode()
    assert score(flat | {"my run/prompts.csv": table}).metrics == score().metrics


def test_targets_can_be_split_while_the_references_serve_both(score):
    truth = TRUTH | {"splits.csv": b"id,split\nTube,private\npylorus,public"}
    public, private = (score(truth=truth, split=split) for split in ("public", "private"))
    assert (public.metrics["score"], marks(private)) == (None, [21 / 32, 3 / 4, 1 / 2, 1, 0])
    assert public.metrics["fd_dinov2_both"] != private.metrics["fd_dinov2_both"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"tube/4.png": None}, "tube has 3 images. Send exactly 4"),
        ({"tube_5.png": RUN["tube/1.png"]}, "tube has 5 images"),
        ({"tube/4.png": RUN["tube/4.png"][:-50]}, "tube/4.png is cut off"),
        ({"prompts.csv": None}, "needs one prompts.csv"),
        ({"prompts.csv": b"target,prompt\ntube,a"}, "has no prompt for pylorus"),
        ({"prompts.csv": b"target,prompt\ntube,a\npylorus,?!"}, "line 3 needs a prompt of at least one word"),
        ({"prompts.csv": RUN["prompts.csv"] + b"tube,b"}, "line 4 gives tube a second prompt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_submission_is_invalid_with_its_cause(score, change, words):
    result = score({name: data for name, data in (RUN | change).items() if data})
    assert (result.valid, [words in each.message for each in result.problems]) == (False, [True])


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("a,organ,liver,2", "line 2 has the category 'organ'"),
        ("a,polyp region,top,2", "has the value 'top'; write one of upper-left"),
        ("a,polyp type and size,paris ip,2", "write a type and a size"),
        ("a,landmark,cecum,0", "has the par '0'"),
        ("a b,landmark,cecum,1\nA_B,landmark,cecum,1", "line 3 names a-b for the second time"),
    ],
)
def test_bad_targets_are_refused_by_line(score, row, words):
    with pytest.raises(BadTruth, match=words):
        score(truth=TRUTH | {"targets.csv": f"target,category,value,par\n{row}".encode()})


@pytest.mark.parametrize(
    ("votes", "words"),
    [
        ([("tube", "1.png", 1, 0)], "line 2 needs"),
        ([("tube", "a" * 64, "yes", 0)], "line 2 needs"),
        ([("tube", "a" * 64, 1, 0), ("Tube", "A" * 64, 0, 1)], "line 3 rates"),
    ],
)
def test_bad_ratings_are_refused_by_line(score, votes, words):
    with pytest.raises(BadTruth, match=words):
        score(votes=votes)


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        ("The Z-line.", 2),
        ("polyp, 5-10mm", 2),
        ("one,two/three_four", 4),
        ("a-b-c-d-e", 3),
        ("2.5 cm", 2),
        ("cafe\u0301s a\u3164b", 3),
        ("a" * 61, 3),
        ("\u80c3" * 6, 3),
    ],
)
def test_words_cannot_be_glued_together(prompt, words):
    assert count_words(prompt) == words


def test_the_templates_targets_find_their_images_in_the_development_set():
    """Counted with grep, and so with the sentences that have lost their spaces."""
    with open_bundle(real_data("synthesis/prompt-gt.csv")) as files, open_bundle(TEMPLATE) as template:
        images, targets = labels.read_labels(files, "prompt-gt.csv"), read_targets(template)
    found = Counter(target.id for target in targets for facts in images.values() if target.facts <= facts)
    expected = {
        "polyps-1": 132,
        "polyps-2": 8,
        "tube": 40 + 13 + 3 + 1,
        "metal-clip": 14 + 2 + 1 + 1,
        "cecum": 40,
    }
    assert {name: found[name] for name in expected} == expected
    assert sum(labels.POLYP in facts for facts in images.values()) == 143 + 1
    assert len({target.category for target in targets}) == 6
    assert set(labels.extract_facts("Generate an image not containing text.")) == set()
    assert ("region", "lower-right") in labels.extract_facts(
        "an an abnormality located in the center and lower-rigth."
    )


@pytest.mark.long
def test_probes_on_the_development_set_are_near_the_known_figures(tmp_path, record_property):
    dinov2()
    known = {
        "polyp": 0.92,
        "z-line": 0.96,
        "cecum": 0.84,
        "tube": 0.80,
        "biopsy-forceps": 0.77,
        "metal-clip": 0.65,
    }
    files = {name: data for name, data in TRUTH.items() if name.startswith("references/")}
    files |= {f"images/{path.name}": path.read_bytes() for path in real_images()}
    files["prompt-gt.csv"] = real_data("synthesis/prompt-gt.csv").read_bytes()
    files["targets.csv"] = TEMPLATE.read_bytes() + b"polyp,polyp count,any,1"
    rubric = scoring.rubric_of(
        write_folder(tmp_path / "t", files), kind="prompts", encoders="dinov2", detect_copies=False
    )
    found = {case.id: case.details["probe_accuracy"] for case in rubric.manifest.cases}
    record_property("probes", json.dumps(found))
    assert {name: found[name] for name in known} == pytest.approx(known, abs=0.07)


def test_agreement_is_krippendorffs():
    # Two raters differ on 4 of 10 items, with 6 yes and 14 no in all: 1 - 19 × 4 / (6 × 14).
    meg, owen = "0100000010", "1110010000"
    votes = [Votes(yes := int(a) + int(b), 2 - yes) for a, b in zip(meg, owen, strict=True)]
    found = measure_agreement([*votes, Votes(1, 0)])
    assert (found.items, found.share, round(found.alpha, 3)) == (10, 0.6, 0.095)
    assert (measure_agreement([Votes(1, 0)]), measure_agreement([Votes(3, 0)]).alpha) == (None, None)
