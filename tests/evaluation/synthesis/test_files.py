"""Submissions and ground truths as people send them. A tiny seeded DINOv2 stands in for the real one."""

import pytest
from PIL import Image

from evaluation.contract import BadTruth
from tests.evaluation.intake.imaging.test_images import by_opencv, deep, png
from tests.support import scoring
from tests.support.files import tarred, write, write_folder, zipped
from tests.support.images import noise, numbered, saved, synthesis_truth, tiny_dinov2

PIXELS = [noise(seed) for seed in range(12)]
IMAGES = [saved(each) for each in PIXELS]
TRUTH = synthesis_truth(
    12, a=[saved(noise(seed)) for seed in range(20, 28)], b=[saved(noise(30)), saved(noise(31))]
)


@pytest.fixture
def score(tmp_path):
    def score(run, truth=TRUTH, pack=zipped, **settings):
        paths = write(tmp_path / "run.zip", pack(run)), write(tmp_path / "truth.zip", zipped(truth))
        return scoring.score(*paths, kind="synthesis", **tiny_dinov2() | {"detect_copies": False} | settings)

    return score


def said(result):
    return [(each.code, each.message) for each in result.problems if each.code != "small-sample"]


def test_formats_names_order_and_batches_change_no_score(score, monkeypatch):
    clean = score(numbered(IMAGES))
    forms = [
        lambda pixels: saved(pixels, "BMP"),
        lambda pixels: saved(pixels, "TIFF"),
        lambda pixels: by_opencv(deep(pixels), ".png"),
        lambda pixels: saved(Image.fromarray(pixels).convert("RGBA")),
    ]
    mixed = [forms[number % 4](pixels) for number, pixels in enumerate(PIXELS)]
    runs = [
        numbered(mixed, "out/{}.TIF"),
        numbered(IMAGES, "sd1.5 image_{:06}.png", start=0),
        numbered(IMAGES, "{}_seed42.png") | {"1_seed42.txt": b"A caption.", "log.json": b"{}"},
        dict(reversed(numbered(IMAGES, "image ({}).jpg").items())),
    ]
    for number, run in enumerate(runs):
        monkeypatch.setenv("MEDALIST_VERIFIER_IMAGE_BATCH", str(2 * number + 1))
        result = score(run, pack=(zipped, tarred)[number % 2], threads=number + 1)
        assert (result.metrics, said(result)) == (pytest.approx(clean.metrics, rel=1e-6), [])
        assert result.cases == clean.cases
    assert len({clean.metrics[f"fd_dinov2_{name}"] for name in ("a", "b", "both")}) == 3


@pytest.mark.parametrize(
    ("start", "change", "code", "words"),
    [
        (1, {"0005.png": None}, "missing", "no image with the index 5. "),
        (0, {"0005.png": None}, "missing", "the index 5, as your files count from 0"),
        (1, {"0012.png": None}, "missing", "the index 12. "),
        (1, {"5.jpg": IMAGES[0]}, "duplicate", "0005.png, 5.jpg have the same index, 5"),
        (1, {"0005 (1).png": IMAGES[0]}, "duplicate", "0005 (1).png, 0005.png have the same index, 5"),
        (1, {"0005.png": IMAGES[0][:900]}, "cut-off", "0005.png is cut off"),
        (1, {"0005.png": png(5_000, 5_000)}, "too-large", "0005.png is 5000×5000 pixels"),
        (1, {"0005.png": None, "5.gif": saved(PIXELS[0], "GIF")}, "not-an-image", "5.gif is not a PNG"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_makes_the_submission_invalid_by_name(score, start, change, code, words):
    run = {name: data for name, data in (numbered(IMAGES, start=start) | change).items() if data}
    result = score(run)
    ((found, message),) = said(result)
    assert (result.valid, found, words in message) == (False, code, True)


def test_every_bad_file_is_named_at_once(score):
    result = score(numbered([each[:-99] for each in IMAGES]), threads=2)
    assert [each.case for each in result.problems] == [str(number) for number in range(1, 13)]


def test_transparency_dark_16_bit_and_strays_get_a_warning(score):
    see_through = Image.fromarray(PIXELS[0])
    see_through.putalpha(200)
    odd = {"0001.png": saved(see_through), "0002.png": by_opencv(deep(PIXELS[1] // 16), ".png")}
    result = score(numbered(IMAGES) | odd | {"grid.png": b"x", "0013.png": b"x"})
    assert result.valid
    assert [(each.code, each.file) for each in result.problems] == [
        ("unknown-case", "0013.png"),
        ("transparent", "0001.png"),
        ("dark-16-bit", "0002.png"),
        ("small-sample", None),
    ]


@pytest.mark.parametrize("start", [0, 1])
def test_an_excluded_prompt_moves_no_other_index_and_needs_no_image(score, start):
    expected = score(numbered(IMAGES[1:]), TRUTH | {"prompts.txt": b"p\n" * 11}).metrics
    for run in (numbered(IMAGES, start=start), numbered(IMAGES[1:], start=start + 1)):
        result = score(run, exclude=["001"])
        assert (result.metrics, said(result), result.cases[0].id) == (expected, [], "2")


def test_a_stray_image_shifts_no_index_and_fills_no_gap_unnoticed(score):
    clean, middle = score(numbered(IMAGES)), numbered(IMAGES, "sd15_{}_512.png")
    for run in (numbered(IMAGES) | {"preview/grid_0.png": IMAGES[5]}, middle):
        assert score(run).metrics == clean.metrics
    filled = {name.replace("0002", "figs/fig2"): data for name, data in numbered(IMAGES).items()}
    assert [code for code, _ in said(score(filled))] == ["odd-name"]


def test_a_whole_set_can_be_excluded_and_teams_learn_none_of_its_names(score, tmp_path):
    result = score(numbered(IMAGES), exclude=["b", "3"])
    assert (result.metrics["fd_dinov2_b"], result.metrics["fd_dinov2_a"]) == (
        None,
        result.metrics["fd_dinov2_both"],
    )
    rubric = scoring.rubric_of(tmp_path / "truth.zip", kind="synthesis", exclude=["b", "3"], **tiny_dinov2())
    assert rubric.brief().settings["exclude"] == result.provenance.settings["exclude"] == ["3"]
    assert rubric.settings["exclude"] == ["3", "b/r0001.png", "b/r0002.png"]


def test_masks_among_references_and_splits_without_any_get_a_warning(tmp_path):
    rows = "".join(f"{n},{'public' if n < 7 else 'private'}\n" for n in range(1, 13))
    more = {
        "references/a/masks/1.png": IMAGES[0],
        "known/references/k.png": IMAGES[1],
        "splits.csv": f"id,split\n{rows}".encode(),
    }
    rubric = scoring.rubric_of(write_folder(tmp_path / "t", TRUTH | more), kind="synthesis", **tiny_dinov2())
    assert [each.code for each in rubric.warnings] == ["masks", "small-sample", "splits"]


def test_an_excluded_reference_may_be_unreadable(score):
    spoilt = TRUTH | {"references/a/bad.png": b"x"}
    assert score(numbered(IMAGES), spoilt, exclude=["bad.png"]).metrics == score(numbered(IMAGES)).metrics


@pytest.mark.parametrize(
    "prompts",
    [
        {"prompts.txt": "\ufeffA, b.\r\nPolyp é\r\n\r\n".encode("utf-16")},
        {"prompts.txt": b'index,prompt\n1,"A, b."\n2,Polyp \xe9'},
        {"Prompts.CSV": "Prompt;Index\nPolyp é;2\nA, b.;1".encode()},
    ],
)
def test_prompts_as_lines_or_a_table(score, prompts):
    truth = {
        f"my truth/{name}": data for name, data in (TRUTH | prompts).items() if data != TRUTH["prompts.txt"]
    }
    cases = score(numbered(IMAGES[:2]), truth).cases
    assert [(case.id, case.details["prompt"]) for case in cases] == [("1", "A, b."), ("2", "Polyp é")]


def test_a_table_that_counts_from_0_takes_files_that_count_from_1(score):
    truth = TRUTH | {"prompts.txt": b"index\tprompt\n0\ta\n1\tb\n"}
    assert [case.id for case in score(numbered(IMAGES[:2]), truth).cases] == ["0", "1"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"prompts.txt": b"a\n\nb\n"}, "line 2 has no prompt"),
        ({"prompts.txt": b"index,prompt\n1,a\n01,b"}, "line 3 has the index 01 for the second time"),
        ({"references/both/1.png": IMAGES[0]}, "No reference set can be named both"),
        ({"references/c/1.png": IMAGES[0]}, "set c has one image"),
        ({"known/cut.png": IMAGES[0][:99]}, "known/cut.png is cut off"),
        ({"splits.csv": b"id,split\na,public"}, "has no row for b/r0001.png"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_ground_truth_is_refused_with_its_cause(tmp_path, change, words):
    with pytest.raises(BadTruth, match=words):
        scoring.rubric_of(write_folder(tmp_path / "t", TRUTH | change), kind="synthesis", **tiny_dinov2())


def test_organizers_are_warned_of_an_empty_known_and_teams_learn_no_reference(tmp_path):
    rubric = scoring.rubric_of(write_folder(tmp_path / "t", TRUTH), kind="synthesis", **tiny_dinov2())
    assert [each.code for each in rubric.warnings] == ["no-known-images", "small-sample"]
    assert "r0001" not in rubric.brief().model_dump_json()


def test_each_split_is_scored_as_if_it_had_only_its_own_references(score):
    rows = [f"a/r{n:04}.png,{'public' if n < 7 else 'private'}\n" for n in range(1, 9)]
    truth = TRUTH | {"splits.csv": f"id,split\nb,private\n{''.join(rows)}".encode()}
    alone = {name: data for name, data in TRUTH.items() if name <= "references/a/r0006.png"}
    public = score(numbered(IMAGES), truth, split="public")
    assert public.metrics == score(numbered(IMAGES), alone).metrics | {"fd_dinov2_b": None}
    assert len(public.cases) == 12
