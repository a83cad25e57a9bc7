"""Which files a program gets, and which ground truth is refused. These tests need no sandbox."""

import pytest

from evaluation.contract import BadTruth
from evaluation.intake import open_bundle
from evaluation.program.inputs import Shape, write_files
from tests.support.files import read_folder, write, write_folder, zipped
from tests.support.scoring import check, rubric_of

SCRIPT = {"scoring_program/score.py": b""}
SPLITS = {"splits.csv": b"id,split\na,public\nb,private\n"}


@pytest.fixture
def rubric(tmp_path):
    return lambda files, **settings: rubric_of(
        write(tmp_path / "truth.zip", zipped(files)), kind="program", **settings
    )


@pytest.mark.parametrize(
    ("files", "settings", "reason"),
    [
        ({"score.py": b""}, {}, "has no scoring program, only score.py"),
        ({"scoring_program/a.py": b"", "scoring_program/b.py": b""}, {}, "but no score.py"),
        ({"scoring_program/metadata.yaml": b"description: x"}, {}, "must have a line such as `command:"),
        ({"scoring_program/metadata": b"command: 'a"}, {}, "metadata cannot be read"),
        ({"scoring_program/image.tar": zipped({"oci-layout": b"{}"})}, {}, "named scoring_program.image"),
        ({"scoring_program.image": b"text"}, {}, "is not a container image"),
        (SCRIPT, {"per_case": ["score"]}, "add a file cases.csv"),
        (SCRIPT | {"cases.csv": b"id\na\na\n"}, {}, "repeated id"),
        (SCRIPT | {"cases.csv": b"id,split\na,private\n"}, {}, "Move it into a file splits.csv"),
        (SCRIPT | SPLITS | {"reference_data/labels.json": b"{}"}, {}, "no case owns labels.json"),
        (SCRIPT | SPLITS | {"reference_data/x.csv": b"id,y\nB,1\n"}, {}, "no case owns the row 'B' of x.csv"),
        (SCRIPT | SPLITS | {"reference_data/a/b.png": b""}, {}, "no case owns a/b.png"),
        (SCRIPT | {"reference_data/splits.csv": SPLITS["splits.csv"]}, {}, "Move it beside"),
    ],
)
def test_unusable_ground_truth_is_refused_by_name(rubric, files, settings, reason):
    with pytest.raises(BadTruth, match=reason):
        rubric(files, **settings)


def test_cases_have_units_and_groups_and_wrapped_or_zipped_folders_are_found(rubric):
    found = rubric(
        {
            "bundle/scoring_program.zip": zipped({"score.py": b""}),
            "bundle/cases.csv": "\ufeffID;Unit;Scanner Type\r\na;p1;CT\r\nb;p1;\r\n".encode(),
            "bundle/reference_data/y.csv": b"id,y\na,1\n",
            "bundle/sample_submission/y.csv": b"id,y\na,1\n",
            "bundle/labels.csv": b"",
        }
    )
    assert [(case.id, case.unit, case.groups) for case in found.manifest.cases] == [
        ("a", "p1", {"scanner_type": "CT"}),
        ("b", "p1", {}),
    ]
    assert [warning.code for warning in found.warnings] == ["unused", "sample"]


def test_only_the_files_and_rows_of_other_cases_are_left_out(tmp_path):
    files = {
        "a.nii.gz": b"1",
        "a_2_mask.png": b"2",
        "masks/a-2.png": b"3",
        "a_2/ct.mha": b"4",
        "shared/a_2.txt": b"5",
        "table.csv": b'y;id\r\n"x\r\ny";a\r\n2;a_2\r\n3;unknown',
    }
    with open_bundle(write_folder(tmp_path / "all", files)) as bundle:
        paths = {name: name for name in files}
        folder = write_files(bundle, paths, tmp_path / "own", ids={"a", "a_2"}, left_out={"a_2"})
    assert read_folder(folder) == {
        "a.nii.gz": b"1",
        "masks/a-2.png": b"3",
        "shared/a_2.txt": b"5",
        "table.csv": b'y;id\r\n"x\r\ny";a\r\n3;unknown',
    }


@pytest.mark.parametrize(
    ("shape", "sent", "seen"),
    [
        ({}, ["run/a.png", "run/b.png"], ["a.png", "b.png"]),
        ({"keeps_folders": True}, ["run/a.png"], ["run/a.png"]),
        ({"only_file": "predictions.csv"}, ["mine (2).CSV"], ["predictions.csv"]),
        ({"only_file": "predictions.csv"}, ["mine.xlsx"], ["mine.xlsx"]),
        ({"folders": ["masks"], "root": "masks/"}, ["a.png", "b.png"], ["masks/a.png", "masks/b.png"]),
        ({"folders": ["ct", "mr"]}, ["run/ct/a.png", "run/ct/b.png"], ["ct/a.png", "ct/b.png"]),
    ],
)
def test_a_submission_is_arranged_like_the_sample(tmp_path, shape, sent, seen):
    with open_bundle(write(tmp_path / "run.zip", zipped(dict.fromkeys(sent, b"x")))) as submission:
        assert list(Shape(**shape).arrange(submission)) == seen


def test_the_check_names_missing_cases_and_impossible_names(tmp_path):
    truth = write_folder(tmp_path / "truth", SCRIPT | SPLITS | {"sample_submission/p.csv": b"id\na\nb\n"})
    [gap] = check(write(tmp_path / "mine.csv", b"id,y\na,1\n"), truth, kind="program")
    assert (gap.severity, "no file or row for b" in gap.message) == ("warning", True)
    [clash] = check(write(tmp_path / "run.zip", zipped({"a": b"", "a/b": b""})), truth, kind="program")
    assert (clash.severity, clash.code) == ("error", "duplicate")


def test_a_sample_of_one_case_does_not_put_every_submission_into_its_folder(rubric):
    found = rubric(SCRIPT | SPLITS | {"sample_submission/masks/a/liver.png": b"x"})
    assert Shape.model_validate(found.manifest.details) == Shape(folders=["masks"], root="masks/")


def test_a_table_of_all_cases_does_not_pass_for_the_file_of_a_numbered_case(rubric):
    files = SCRIPT | {"splits.csv": b"id,split\n2024,public\n2025,private\n"}
    table = b"id,y\n2024,1\n2025,0\n"
    with pytest.raises(BadTruth, match=r"2024_labels\.csv is named after the case 2024"):
        rubric(files | {"reference_data/2024_labels.csv": table})
    each_has_one = rubric(files | {"reference_data/2024.csv": table, "reference_data/2025.csv": table})
    assert each_has_one.splits == {"public": ["2024"], "private": ["2025"]}


@pytest.mark.parametrize(
    ("files", "code", "words"),
    [
        ({"cases.csv": b"id,site,Label\na,x,1\nb,x,0\n"}, "public-column", "read the column label of cases"),
        ({"sample_submission/p.txt": b"0\n0\n"}, "undivided-sample", "no case owns p.txt"),
    ],
)
def test_public_answers_and_a_sample_that_is_not_divided_get_a_warning(rubric, files, code, words):
    found = rubric(SCRIPT | SPLITS | {"reference_data/y.csv": b"id,label\na,1\nb,0\n"} | files)
    assert [(warning.code, words in warning.message) for warning in found.warnings] == [(code, True)]
