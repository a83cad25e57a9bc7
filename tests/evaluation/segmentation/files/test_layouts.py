"""The folder layouts of real data sets, as ground truth and as submissions."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.contract import BadTruth, Case, Manifest
from evaluation.intake import open_bundle
from evaluation.segmentation.files import filenames
from evaluation.segmentation.files.instructions import submission_notes
from evaluation.segmentation.files.matching import match_submission
from evaluation.segmentation.files.settings import FileSettings
from tests.support.data import real_data
from tests.support.files import zipped

DEFAULTS = FileSettings()
ISLES = "sub-strokecase000{0}_ses-0001"
STUDY = "03-2{0}-2003-NA-PET-CT Ganzkoerper  primaer mit KM-10445"
# For each data set: a case's id, its label map, the scan that pictures show, and its other files.
LAYOUTS = {
    "KiTS23": (
        "case_0000{0}",
        "dataset/case_0000{0}/segmentation.nii.gz",
        "dataset/case_0000{0}/imaging.nii.gz",
        "dataset/case_0000{0}/instances/kidney_instance-1_annotation-1.nii.gz",
        "dataset/kits23.json",
    ),
    "BraTS": (
        "BraTS-GLI-0000{0}-000",
        *(
            f"BraTS-GLI-0000{{0}}-000/BraTS-GLI-0000{{0}}-000-{each}.nii.gz"
            for each in ("seg", "t1c", "t1n", "t2f", "t2w")
        ),
    ),
    "ISLES": (
        ISLES,
        f"ISLES-2022/derivatives/sub-strokecase000{{0}}/ses-0001/{ISLES}_msk.nii.gz",
        f"ISLES-2022/sub-strokecase000{{0}}/ses-0001/dwi/{ISLES}_dwi.nii.gz",
        f"ISLES-2022/sub-strokecase000{{0}}/ses-0001/dwi/{ISLES}_adc.nii.gz",
        f"ISLES-2022/sub-strokecase000{{0}}/ses-0001/anat/{ISLES}_FLAIR.nii.gz",
        f"ISLES-2022/derivatives/sub-strokecase000{{0}}/ses-0001/{ISLES}_snp.png",
    ),
    "autoPET": (
        STUDY,
        *(f"PETCT_0011f3deaf/{STUDY}/{each}.nii.gz" for each in ("SEG", "CTres", "CT", "PET", "SUV")),
    ),
    "HECKTOR": (
        "CHUM-00{0}",
        "labelsTr/CHUM-00{0}.nii.gz",
        "imagesTr/CHUM-00{0}__CT.nii.gz",
        "imagesTr/CHUM-00{0}__PT.nii.gz",
    ),
    "FLARE": ("FLARE22_Tr_000{0}", "labels/FLARE22_Tr_000{0}.nii.gz", "images/FLARE22_Tr_000{0}_0000.nii.gz"),
    "ISIC": (
        "ISIC_000000{0}",
        "Task1_GroundTruth/ISIC_000000{0}_segmentation.png",
        "Task1-2_Input/ISIC_000000{0}.jpg",
        "Task1_GroundTruth/LICENSE.txt",
    ),
    "nnU-Net": ("la_{0}", "labelsTr/la_{0}.mha", "imagesTr/la_{0}_0000.mha", "imagesTr/la_{0}_0001.mha"),
    "Slicer": ("a{0}", "a{0}.seg.nrrd", "a{0}.nrrd"),
    "masks beside images": ("a{0}", "a{0}_mask.png", "a{0}.png"),
}


@pytest.fixture
def upload(tmp_path):
    """Opens a zip of empty files with these names."""

    def upload(names):
        (path := tmp_path / "upload.zip").write_bytes(zipped(dict.fromkeys(names, b"")))
        return open_bundle(path)

    return upload


@pytest.fixture
def find(upload):
    """Gives a ground truth's label maps by case id, and the messages of its warnings."""

    def find(names, **values):
        with upload(names) as truth:
            files = filenames.ground_truth_files(truth, FileSettings(**values))
            return files, [problem.message for problem in filenames.layout_warnings(truth, files)]

    return find


@pytest.fixture
def match(upload):
    """Gives a submission's files by case id, and the codes of its problems."""

    def match(names, ids, *, details=None, allow_missing=False):
        cases = [Case(id=id_, details=details or {}) for id_ in ids]
        with upload(names) as submission:
            files, problems = match_submission(submission, cases, DEFAULTS, allow_missing=allow_missing)
        return {case: each[0] for case, each in files.items()}, [problem.code for problem in problems]

    return match


@pytest.mark.parametrize("numbers", [[1], [0, 1]], ids=["one case", "two cases"])
@pytest.mark.parametrize("data_set", LAYOUTS)
def test_data_set_as_it_is_shipped(upload, find, match, data_set, numbers):
    case, label_map, scan, *others = LAYOUTS[data_set]
    names = [name.format(number) for name in (label_map, scan, *others) for number in numbers]
    expected = {case.format(number): label_map.format(number) for number in numbers}
    assert find(names) == (expected, [])
    with upload(names) as truth:
        assert filenames.scan_files(truth, expected) == {case.format(n): scan.format(n) for n in numbers}
    details = {"is_2d": label_map.endswith(".png")}
    files, codes = match(names, expected, details=details)
    assert files == expected
    assert set(codes) <= {"unknown-case"}
    assert match(expected.values(), expected, details=details) == (expected, [])


def test_real_kits_and_isles_folders():
    for name, ids in (("kits23", ["case_00061", "case_00110"]), ("isles22", ["sub-strokecase0009_ses-0001"])):
        with open_bundle(real_data(f"challenges/{name}")) as truth:
            assert list(filenames.ground_truth_files(truth, DEFAULTS)) == ids


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["a/scan/seg.nii", "b/scan/seg.nii"], ["a", "b"]),
        (["a/v1/seg.nii", "a/v2/seg.nii", "b/v1/seg.nii"], ["a_v1", "a_v2", "b_v1"]),
        (["a/tumour.nii", "a/ct.nii", "b/tumour.nii", "b/ct.nii"], ["a", "b"]),
        (["a_seg.nii", "b.nii", "c.mha"], ["a", "b", "c"]),
        (["a_ct.nii", "a_mri.nii"], ["a_ct", "a_mri"]),
        (["a.nii", "a.png", "previews/overview.png", "a_seg.jpg"], ["a"]),
        (["segmentation.nii"], ["segmentation"]),
    ],
)
def test_other_layouts(find, match, names, ids):
    files, warnings = find(names)
    assert (list(files), warnings) == (ids, [])
    assert match(files.values(), ids)[0] == files


@pytest.mark.parametrize(
    ("names", "ids", "unused"),
    [
        (["a/segmentation.nii", "a/imaging.nii", "b/imaging.nii"], ["a"], "b/imaging.nii"),
        (["a-seg.nii", "a-t1c.nii", "b-t1c.nii"], ["a"], "b-t1c.nii"),
        (["a_gt.nii", "a.nii", "b.nii"], ["a"], "b.nii"),
        (["a_seg.nii", "a_1.nii"], ["a"], "a_1.nii"),
        (["a.nii", "a_ct.nii"], ["a"], "a_ct.nii"),
        (["a.nii", "a.seg.nrrd"], ["a"], "a.seg.nrrd"),
        (["a1.nii", "a2.png"], ["a1"], "a2.png"),
        (["a.png", "b.jpg"], ["a"], "b.jpg"),
    ],
)
def test_file_that_might_be_a_case_is_never_dropped_without_a_word(find, names, ids, unused):
    files, [warning] = find(names)
    assert list(files) == ids
    assert warning.startswith(f"These files are not scored as cases: {unused}.")


def test_two_marked_files_for_one_case_are_refused(find):
    with pytest.raises(BadTruth, match=r"2 files are for the case a: a_mask\.nii, a_seg\.nii"):
        find(["a_seg.nii", "a_mask.nii"])


@pytest.mark.parametrize("stray", ["labels/a_seg.nii", "labels/mask.nii"])
def test_stray_marked_file_does_not_turn_the_label_maps_into_scans(find, stray):
    with pytest.raises(BadTruth, match=f"unclear which files are the label maps: {stray}"):
        find([stray, "labels/a.nii", "labels/b.nii", "labels/c.nii"])


def test_own_suffix(find):
    assert find(["a_gtvt.nii", "a_ct.nii"], strip_suffixes=["_gtvt"]) == ({"a": "a_gtvt.nii"}, [])


@pytest.mark.parametrize(
    "stored",
    [
        {"a_seg": "a/a_seg.nii", "b_seg": "b/b_seg.nii"},
        {"segmentation": "case_0/segmentation.nii.gz"},
        {"a": "a.nii", "a_seg": "a_seg.nii"},
        {"a": "a.nii", "a_ct": "a_ct.nii"},
        {"a_seg": "a_seg.nii", "a_mask": "a_mask.nii"},
        {"a": "a/imaging.nii", "b": "b/imaging.nii"},
    ],
    ids="+".join,
)
def test_stored_case_ids_find_their_files_whatever_the_defaults(upload, find, stored):
    names = [*stored.values(), "a.png", "a.mha", "other.nrrd"]
    assert find(names, strip_suffixes=[])[0] == stored
    for excluded in ([], *([case] for case in stored if len(stored) > 1)):
        manifest = Manifest(cases=[Case(id=case) for case in stored if case not in excluded])
        with upload(names) as truth:
            assert filenames.files_of_cases(truth, manifest, FileSettings(exclude=excluded)) == stored


@pytest.mark.parametrize("name", ["a", "A.nii.gz", "a_seg", "labels/a_SEG.nii.gz"])
def test_case_is_excluded_by_its_id_or_its_file_name(name):
    files = {"a": "a_seg.nii.gz", "b": "b_seg.nii.gz"}
    assert list(filenames.without_excluded(files, FileSettings(exclude=[name]))) == ["b"]


def test_id_that_kept_its_suffix_is_not_mistaken_for_another():
    files = {"a": "a.nii", "a_seg": "a_seg.nii"}
    assert list(filenames.without_excluded(files, FileSettings(exclude=["a_seg.nii"]))) == ["a"]


@pytest.mark.parametrize(
    ("names", "chosen", "codes"),
    [
        (["a-seg.nii.gz"], "a-seg.nii.gz", []),
        (["a.mhd", "a.raw"], "a.mhd", []),
        (["a.nhdr", "a.raw.gz"], "a.nhdr", []),
        (["a.nii", "a.png", "preview.jpg"], "a.nii", []),
        (["a_seg.nii", "a.mha"], "a_seg.nii", ["unknown-case"]),
        (["imagesTs_predicted/a.nii", "a.nrrd"], "imagesTs_predicted/a.nii", ["unknown-case"]),
        (["a_seg.nii", "a-old.nii"], "a_seg.nii", ["unknown-case"]),
        (["imagesTs/a_0000.nii", "labels/a.mha"], "labels/a.mha", []),
        (["a/imaging.nii", "a/seg.nrrd"], "a/seg.nrrd", []),
        (["a-seg.nii", "a-prob.nii"], "a-prob.nii", ["duplicate-case"]),
    ],
)
def test_which_file_of_a_submission_is_scored(match, names, chosen, codes):
    assert match(names, ["a"]) == ({"a": chosen}, codes)


NAMES = st.lists(st.sampled_from(["a", "b", "1", "seg", "ct"]), min_size=1, max_size=3)


@settings(max_examples=60)
@given(extras=st.lists(st.tuples(NAMES, st.sampled_from([".nii", ".mha", ".png"])), max_size=4))
def test_files_with_hyphens_or_in_other_formats_never_spoil_a_nifti_submission(tmp_path_factory, extras):
    sent = {"a": "a_seg.nii", "a-1": "a-1_seg.nii"}
    names = [*sent.values(), *("-".join([*words, "x"]) + extension for words, extension in extras)]
    (path := tmp_path_factory.mktemp("sent") / "sent.zip").write_bytes(zipped(dict.fromkeys(names, b"")))
    with open_bundle(path) as submission:
        cases = [Case(id=id_) for id_ in (*sent, "b", "b-1")]
        files, problems = match_submission(submission, cases, DEFAULTS, allow_missing=True)
    assert {case: files[case] for case in sent} == {case: [name] for case, name in sent.items()}
    assert {problem.severity for problem in problems} <= {"warning"}


@pytest.mark.parametrize(
    ("details", "example"),
    [({"format": "jpeg", "is_2d": True}, "x1.png"), ({"format": "metaimage"}, "x1.mha")],
)
def test_messages_and_notes_suggest_this_tasks_own_name_and_format(upload, details, example):
    cases = [Case(id=id_, details=details) for id_ in ("x1", "x2")]
    for names in (["notes.txt"], ["x2.nii"]):
        with upload(names) as submission:
            [problem] = match_submission(submission, cases, DEFAULTS, allow_missing=False)[1]
        assert problem.message.endswith(f"such as {example}.")
    assert f"Name the files like `{example}` and" in submission_notes(Manifest(cases=cases), DEFAULTS)
