"""The scoring code for reconstruction tasks. Image libraries are imported only when a method needs them."""

from pathlib import Path

from evaluation.contract import (
    Context,
    Manifest,
    Metric,
    Problem,
    RankingRules,
    Scores,
    Truth,
    TruthReport,
    Verifier,
)
from evaluation.intake import Bundle
from evaluation.reconstruction import filenames
from evaluation.reconstruction.algorithms import ReconstructionAlgorithms
from evaluation.reconstruction.case_table import read_case_table
from evaluation.reconstruction.instructions import task_notes
from evaluation.reconstruction.layout import find_layout
from evaluation.reconstruction.presets import PRESETS
from evaluation.reconstruction.settings import METRICS, ReconstructionSettings


class Reconstruction(Verifier[ReconstructionSettings]):
    """Scores predicted images or volumes against the true ones, by SSIM, PSNR and MAE."""

    title = "Reconstruction"
    version = 1
    settings_model = ReconstructionSettings
    presets = PRESETS
    checks_while_scoring = True
    submission_format = (
        "A zip or tar archive with one image or volume for every case. Name each after its case, perhaps "
        "with a prefix or postfix such as `_pred`, or put it in a folder of that name. It must not hold NaN."
    )
    truth_format = (
        "An archive with one true image or volume per case, such as `CASE.nii.gz`, as NIfTI, MetaImage, "
        "NRRD, PNG or HDF5. To score only a part of each image, add `masks/CASE.nii.gz`. A table "
        "`cases.csv` may have the columns `id`, `patient` and `split`. Its other columns, such as `site`, "
        "are subgroups, which participants can see. The folders of "
        "SynthRAD2023 and the files of fastMRI work as they are published, with their presets."
    )
    baseline = Path(__file__).with_name("baseline.py")
    panel = Path(__file__).with_name("panel.html")
    algorithms = ReconstructionAlgorithms()

    def metrics(self, settings: ReconstructionSettings, manifest: Manifest) -> list[Metric]:
        return [METRICS[name] for name in settings.metrics]

    def ranking(self, settings: ReconstructionSettings, manifest: Manifest) -> RankingRules | None:
        rules = PRESETS[settings.preset].ranking if settings.preset else None
        return rules.limited_to(settings.metrics) if rules else None

    def notes(self, manifest: Manifest, settings: ReconstructionSettings) -> str:
        return task_notes(manifest, settings)

    def case_id(self, text: str) -> str:
        return filenames.stem(text)

    def describe(self, truth: Bundle, settings: ReconstructionSettings, context: Context) -> TruthReport:
        from evaluation.reconstruction.ground_truth import describe_cases

        layout = find_layout(truth, settings)
        table = read_case_table(truth, layout)
        cases, warnings = describe_cases(truth, layout.files, table, settings)
        return TruthReport(
            manifest=Manifest(cases=cases),
            ids=layout.ids,
            units=table.patients,
            split_of=table.splits,
            warnings=[*settings.preset_warnings(), *layout.warnings, *warnings],
        )

    def inspect(
        self, truth: Bundle, manifest: Manifest, settings: ReconstructionSettings, context: Context
    ) -> list[Problem]:
        from evaluation.reconstruction.scoring import inspect_truth

        return inspect_truth(truth, manifest, settings, context)

    def write_sample(self, manifest: Manifest, settings: ReconstructionSettings, folder: Path) -> None:
        from evaluation.reconstruction.sample import write_sample

        write_sample(manifest, folder)

    def check(
        self, submission: Bundle, manifest: Manifest, settings: ReconstructionSettings, context: Context
    ) -> list[Problem]:
        from evaluation.reconstruction.scoring import check_submission

        return check_submission(submission, manifest, settings, context)

    def score(
        self, submission: Bundle, truth: Truth, settings: ReconstructionSettings, context: Context
    ) -> Scores:
        from evaluation.reconstruction.scoring import score_submission

        return score_submission(submission, truth, settings, context)
