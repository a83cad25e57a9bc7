"""The scoring code for tables of labels, scores per class or numbers."""

from functools import partial
from pathlib import Path

import numpy as np

from evaluation.classification import instructions, pooling, truth_checks
from evaluation.classification.algorithms import ClassificationAlgorithms
from evaluation.classification.charts import charts_of
from evaluation.classification.failures import with_worst_answers
from evaluation.classification.presets import PRESETS
from evaluation.classification.records import Joined
from evaluation.classification.settings import ClassificationSettings
from evaluation.classification.tables.ground_truth import SPLITS, GroundTruth, read_ground_truth
from evaluation.classification.tables.inference import infer_task
from evaluation.classification.tables.roles import choose_roles, key_names
from evaluation.classification.tables.submissions import read_answers
from evaluation.classification.task import Task
from evaluation.contract import (
    CaseColumns,
    Context,
    Manifest,
    Metric,
    Problem,
    RankingRules,
    Sample,
    Scores,
    Truth,
    TruthReport,
    Verifier,
)
from evaluation.contract.pooling import Floats
from evaluation.intake import Bundle
from evaluation.intake.columns import Columns, LargeTable
from evaluation.intake.text_arrays import decode, encode
from evaluation.pipeline.splits import ALL


class Classification(Verifier[ClassificationSettings]):
    """Scores binary, multi-class, multi-label, ordinal, regression and survival tasks from tables."""

    title = "Classification, regression and survival"
    version = 1
    settings_model = ClassificationSettings
    presets = PRESETS
    checks_while_scoring = True
    submission_format = (
        "One table of predictions with a header row, as CSV, xlsx or JSON. Rows are matched by their id and "
        "columns by their name, so both may be in any order."
    )
    truth_format = (
        "One table with a header row, as CSV, xlsx or JSON. It needs a column `id` and a column `label`, "
        "or a column of 0 and 1 for each class. For survival, it needs `time` and `event`. It may also "
        "have a column `patient`, columns for subgroups such as `site`, `scanner` and `sex`, and a column "
        "`split` that says `public` or `private`. Settings can name other columns."
    )
    baseline = Path(__file__).with_name("baseline.py")
    algorithms = ClassificationAlgorithms()

    def metrics(self, settings: ClassificationSettings, manifest: Manifest) -> list[Metric]:
        return instructions.leaderboard_metrics(Task.of(manifest), settings)

    def ranking(self, settings: ClassificationSettings, manifest: Manifest) -> RankingRules | None:
        rules = settings.preset_ranking
        if rules and not Task.of(manifest).has_several_targets:
            return rules.model_copy(update={"part_columns": []})
        return rules

    def notes(self, manifest: Manifest, settings: ClassificationSettings) -> str:
        return instructions.notes(manifest, settings)

    def describe(self, truth: Bundle, settings: ClassificationSettings, context: Context) -> TruthReport:
        table = LargeTable(truth, key_names(settings))
        roles, column_warnings = choose_roles(table, settings)
        columns = table.read(roles.all)
        if not len(columns.cells[roles.id]):
            raise table.fault("empty", "has a header, but no rows. Add a row for each case")
        task = infer_task(columns, roles, settings)
        cases = read_ground_truth(columns, task, settings)
        subgroups, subgroup_warnings = truth_checks.check_subgroups(
            cases, task, are_chosen=bool(settings.subgroup_columns)
        )
        task = task.model_copy(update={"columns": roles.model_copy(update={"subgroups": subgroups})})
        ids = decode(cases.ids)
        manifest = Manifest(
            ids=ids,
            groupings={column: list(filter(None, cases.subgroups[column].names)) for column in subgroups},
            details={"task": task.model_dump(), "example": dict(instructions.sample_answer(task, settings))},
        )
        return TruthReport(
            manifest=manifest,
            warnings=[*settings.preset_warnings(), *column_warnings, *cases.warnings, *subgroup_warnings],
            units=dict(zip(ids, cases.patients, strict=True)) if cases.patients else {},
            split_of=_split_of(ids, cases),
            check_splits=partial(truth_checks.check_splits, cases, task),
        )

    def write_sample(self, manifest: Manifest, settings: ClassificationSettings, folder: Path) -> None:
        instructions.write_sample(manifest, settings, folder)

    def check(
        self, submission: Bundle, manifest: Manifest, settings: ClassificationSettings, context: Context
    ) -> list[Problem]:
        return read_answers(submission, encode(manifest.ids), Task.of(manifest), settings).problems

    def score(
        self, submission: Bundle, truth: Truth, settings: ClassificationSettings, context: Context
    ) -> Scores:
        task, ids = Task.of(truth.manifest), truth.manifest.ids
        cases = read_ground_truth(_columns_of(truth.files, task, settings), task, settings)
        cases = cases.take(cases.rows_of(ids))
        failed = np.zeros(len(ids), bool)
        if truth.failed:
            failed = np.fromiter(map(truth.failed.__contains__, ids), bool, len(ids))
        answers = read_answers(submission, cases.ids[~failed] if truth.failed else cases.ids, task, settings)
        if any(problem.severity == "error" for problem in answers.problems):
            return Scores(problems=answers.problems)
        if truth.failed:
            answers = with_worst_answers(answers, failed, cases, task)
        joined = Joined(ids, cases, answers, task, settings)
        tables = joined.records()
        charts = {}
        for split in truth.splits:
            in_split = np.ones(len(ids), bool)
            if split != ALL:
                in_split = np.fromiter(map(truth.splits[split].__contains__, ids), bool, len(ids))
            charts[split] = charts_of(joined, tables, in_split)
        groups = {
            column: np.array([name or None for name in each.names], object)[each.codes].tolist()
            for column, each in cases.subgroups.items()
        }
        return Scores(
            case_columns=CaseColumns(ids=ids, units=cases.patients, weights=cases.weights, groups=groups),
            records=tables,
            charts=charts,
            problems=answers.problems,
        )

    def pool(self, metric: Metric, sample: Sample, settings: ClassificationSettings) -> Floats:
        return pooling.pool(metric, sample, settings)


def _columns_of(files: Bundle, task: Task, settings: ClassificationSettings) -> Columns:
    return LargeTable(files, key_names(settings)).read(task.columns.all)


def _split_of(ids: list[str], cases: GroundTruth) -> dict[str, str]:
    """Return each case's split. An ignored case has the weight 0, and goes into a split that has others."""
    if cases.splits is None:
        return {}
    for_ignored = "private" if (cases.splits == SPLITS.index("private")).any() else "public"
    names = np.array([for_ignored if name == "ignored" else name for name in SPLITS], object)
    return dict(zip(ids, names[cases.splits].tolist(), strict=True))
