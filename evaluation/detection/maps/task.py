"""The type of detection task in which teams send a detection map for each case.

The web process imports this module, so SciPy and nibabel are imported only when a method needs them.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from evaluation import wording
from evaluation.contract import (
    Case,
    Context,
    Details,
    Manifest,
    Metric,
    Problem,
    Sample,
    Scores,
    Truth,
    TruthReport,
)
from evaluation.contract.pooling import Floats
from evaluation.detection.files.cases import Cases, read_cases, submitted_names
from evaluation.detection.files.tables import ID, Table, key_of
from evaluation.detection.files.truth_files import TruthFiles
from evaluation.detection.maps import filenames, records
from evaluation.detection.task_type import TaskType, each_split_needs
from evaluation.intake import Bundle, IntakeError

if TYPE_CHECKING:
    from evaluation.detection.maps.lesions import Blobs


class Maps(TaskType):
    """Scores detection maps by the lesions' average precision, the cases' AUROC, and the mean of the two."""

    name = "maps"

    def describe(self, truth: Bundle, context: Context) -> TruthReport:
        from evaluation.detection.maps.lesions import read_mask

        masks, warnings = filenames.mask_files(truth)
        cases = self._cases(truth, masks)
        # An organizer may exclude a case because its file is damaged.
        excluded = set(map(filenames.case_id, self.settings.exclude))
        described, positive = [], set()
        for done, id_ in enumerate(cases.ids):
            context.progress(done, len(cases.ids))
            if id_ not in excluded:
                lesions, grid, grid_warnings = read_mask(truth, masks[id_], id_)
                described.append(Case(id=id_, details=grid))
                warnings += grid_warnings
                if len(lesions.maxima):
                    positive.add(id_)
        check_splits = each_split_needs(
            (positive, "case with a lesion, so its AP and AUROC are undefined"),
            (set(masks) - positive, "case without a lesion, so its AUROC is undefined"),
        )
        warnings += TruthFiles(truth).unused_warnings(self.name)
        report = cases.report({"predictions": self.name}, check_splits, warnings)
        manifest = report.manifest.model_copy(update={"ids": [], "cases": described})
        return replace(report, manifest=manifest, ids=cases.ids)

    def metrics(self, manifest: Manifest) -> list[Metric]:
        return [
            self.pooled("ap_auroc", "(AP + AUROC) / 2"),
            self.pooled("ap", "Lesion AP"),
            self.pooled("auroc", "Case AUROC"),
        ]

    def notes(self, manifest: Manifest) -> str:
        example = wording.as_markdown(f"{manifest.cases[0].id}_detection_map.nii.gz")
        return (
            f"Send an archive with a detection map for each case, named like {example}, in NIfTI, MetaImage "
            "or NRRD and on its scan's grid. Give all voxels of a lesion candidate that candidate's score, "
            "and set the other voxels to 0. A candidate finds a lesion if their IoU is at least "
            f"{self.settings.min_iou:g}. A case's score is the highest value in its map."
        )

    def check(self, submission: Bundle, manifest: Manifest, context: Context) -> list[Problem]:
        problems: list[Problem] = []
        for _ in self._read_maps(submission, manifest, context, problems):
            pass
        return problems

    def score(self, submission: Bundle, truth: Truth, context: Context) -> Scores:
        from evaluation.detection.maps.lesions import match, read_mask

        masks, _ = filenames.mask_files(truth.files)
        problems: list[Problem] = []
        matches = {
            id_: match(candidates, read_mask(truth.files, masks[id_], id_)[0], self.settings.min_iou)
            for id_, candidates in self._read_maps(submission, truth.manifest, context, problems)
        }
        if len(matches) < len(truth.manifest.cases):
            return Scores(problems=problems)
        cases = self._cases(truth.files, masks)

        def counts(case: int) -> Details:
            each = matches[cases.ids[case]]
            found, false = len(each.found), len(each.false)
            return {
                "counts": {
                    "found": found,
                    "missed": each.missed,
                    "false_positives": false,
                    "repeats": each.repeats,
                }
            }

        return Scores(
            cases=cases.results(truth, counts),
            records={self.name: records.records_of(matches)},
            charts={
                split: records.charts_of(records.records_of({id_: matches[id_] for id_ in ids}))
                for split, ids in truth.splits.items()
            },
            problems=problems,
        )

    def pool(self, metric: str, sample: Sample) -> Floats:
        if metric == "ap_auroc":
            return (records.average_precision(sample) + records.auroc(sample)) / 2
        return records.average_precision(sample) if metric == "ap" else records.auroc(sample)

    def _cases(self, truth: Bundle, masks: dict[str, str]) -> Cases:
        table = Table("the lesion masks", list(masks.values()), {key_of(ID): list(masks)})
        return read_cases(table, TruthFiles(truth).case_list(), self.settings, has_every_case=True)

    def _read_maps(
        self, submission: Bundle, manifest: Manifest, context: Context, problems: list[Problem]
    ) -> Iterator[tuple[str, "Blobs"]]:
        """Yield the id and candidates of each case whose map is valid, and add all faults to `problems`."""
        from evaluation.common.grids import Grid
        from evaluation.detection.maps.lesions import read_map

        files, unknown = filenames.map_files(submission, submitted_names(manifest, self.settings))
        if unknown:
            message = f"These files are named after no case, and are ignored: {wording.listing(unknown, 5)}."
            problems.append(Problem.warning("unknown-case", message))
        if missing := [case.id for case in manifest.cases if case.id not in files]:
            message = (
                f"The submission has no detection map for {wording.listing(missing)}. Add one for each case, "
                f"named like {missing[0]}_detection_map.nii.gz. A map may be all 0."
            )
            problems.append(Problem.error("missing-case", message))
        for done, case in enumerate(manifest.cases):
            context.progress(done, len(manifest.cases))
            names = files.get(case.id, [])
            if len(names) > 1:
                message = f"{case.id} has several detection maps: {wording.listing(names, 5)}. Keep one."
                problems.append(Problem.error("duplicate", message, case=case.id))
            elif names:
                try:
                    candidates, warnings = read_map(submission, names[0], case.id, Grid.of(case))
                except IntakeError as error:
                    problems.append(Problem.unreadable(error, case=case.id))
                else:
                    problems += warnings
                    yield case.id, candidates
