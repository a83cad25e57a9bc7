"""The scoring code for DICOM viewer tasks. Heavy libraries and task modules are imported only when needed."""

import hashlib
import re
import shutil
from pathlib import Path

from pydantic import TypeAdapter

from evaluation.contract import (
    Case,
    Context,
    Item,
    Manifest,
    Metric,
    Problem,
    Result,
    Scores,
    Truth,
    TruthReport,
    Verifier,
)
from evaluation.intake import Bundle
from evaluation.viewer import baseline as starter
from evaluation.viewer.pipeline import metrics
from evaluation.viewer.settings import ViewerSettings
from evaluation.viewer.tasks import packs
from evaluation.viewer.tasks.catalog import CATALOG

_QUESTIONS = TypeAdapter(list[dict[str, str]])


class Viewer(Verifier[ViewerSettings]):
    """Scores what AI agents measured, annotated and exported in a DICOM viewer."""

    title = "DICOM viewer tasks"
    version = 2
    algorithms = None  # An agent works in a viewer on its team's own computer.
    settings_model = ViewerSettings
    checks_while_scoring = True
    self_reported = True
    takes_empty_runs = True
    rated = True
    rates_every_submission = True
    submission_format = (
        "An archive with a folder for each task that your agent attempted, whose `output/` holds its "
        "answer, its exports and any file-access log. A task that is left out scores 0. **For the overall "
        "score, put the tasks from all operating systems in one upload.** Each operating system, viewer "
        "and difficulty also has its own leaderboard."
    )
    submission_example = (
        "submission.zip\n  T03/output/hu.json\n  T03/output/circles.jpg\n  T03/output/audit.xml\n  …"
    )
    truth_format = "An archive of the `truth/` folder that `medalist viewer generate --out DIR` writes."
    baseline = Path(__file__).with_name("baseline.py")
    panel = Path(__file__).with_name("panel.html")
    panel_shows = ("groups", "cases")

    def metrics(self, settings: ViewerSettings, manifest: Manifest) -> list[Metric]:
        return list(metrics.define_metrics(manifest))

    def case_id(self, text: str) -> str:
        match = re.fullmatch(r"(?:.*-)?t([0-9]{1,2})", text.strip().casefold())
        return f"T{int(match[1]):02}" if match else text.strip()

    def describe(self, truth: Bundle, settings: ViewerSettings, context: Context) -> TruthReport:
        from evaluation.viewer.ground_truth import secrecy
        from evaluation.viewer.ground_truth.answer_keys import find_answer_keys

        keys, cases = find_answer_keys(truth), []
        for id_, key in keys.items():
            task, listing = key.listing.load(), key.listing
            contents = sorted(truth.digests[name.removeprefix(truth.root)] for name in key.study_files)
            details = listing.labels | {"answer_file": task.answer_file, "example": task.example}
            cases.append(
                Case(
                    id=id_,
                    groups={"viewer": listing.viewer, "difficulty": str(listing.difficulty)},
                    details=details | {"files": [name.rpartition("/")[2] for name in key.study_files]},
                    identity=hashlib.sha256("".join(contents).encode()).hexdigest()[:16],
                )
            )
        return TruthReport(
            manifest=Manifest(cases=cases),
            warnings=list(secrecy.seed_warnings(truth)),
            fingerprints={id_: secrecy.fingerprints(key) for id_, key in keys.items()},
            guessable=list(secrecy.guessable_tasks(truth, keys)),
        )

    def inspect(
        self, truth: Bundle, manifest: Manifest, settings: ViewerSettings, context: Context
    ) -> list[Problem]:
        from evaluation.viewer.ground_truth.answer_keys import find_answer_keys, identity_warnings

        keys, warnings = find_answer_keys(truth, truth.digests), list[Problem]()
        # Opening the key and loading the pixels raise an error for any unreadable file.
        for case in manifest.cases:
            study, _ = keys[case.id].open()
            for image in study.images:
                image.load()
            warnings += identity_warnings(keys[case.id], study)
        return warnings

    def write_sample(self, manifest: Manifest, settings: ViewerSettings, folder: Path) -> None:
        for case in manifest.cases:
            output = folder / case.id / "output"
            output.mkdir(parents=True)
            details = {key: value if isinstance(value, str) else "" for key, value in case.details.items()}
            starter.solve(folder, details, output)
        # A sample of one file would be sent bare, and so lose its task's folder.
        (folder / "README.txt").write_text(
            "Each answer in this sample is the example from its task's instruction.\n", "utf-8"
        )

    def write_inputs(self, truth: Bundle, manifest: Manifest, settings: ViewerSettings, folder: Path) -> None:
        from evaluation.viewer.ground_truth.answer_keys import find_answer_keys

        keys = find_answer_keys(truth)
        for case in manifest.cases:
            pack = folder / case.id
            pack.mkdir(parents=True)
            for name, data in packs.text_files(CATALOG[case.id]).items():
                (pack / name).write_bytes(data)
            for name in keys[case.id].pack_files:
                path = pack / name.removeprefix(keys[case.id].folder)
                path.parent.mkdir(parents=True, exist_ok=True)
                with truth.open(name) as source, path.open("wb") as target:
                    shutil.copyfileobj(source, target)

    def notes(self, manifest: Manifest, settings: ViewerSettings) -> str:
        rows = (
            f"| {each.id} | {each.title} | {each.viewer} | {', '.join(each.platforms)} | {each.difficulty} | "
            f"{', '.join(each.interactions).capitalize()} |\n"
            for each in (CATALOG[case.id] for case in manifest.cases)
        )
        logs = (
            "A task scores 0 unless its file-access log shows that only allowed programs read the study."
            if settings.require_logs
            else "File-access logs are optional."
        )
        return (
            "The starter kit has each task's pack: its instruction, its answer's schema and its study. "
            f"{logs}\n\n| Task | Job | Viewer | Platforms | Difficulty | Takes "
            f"|\n|---|---|---|---|---|---|\n{''.join(rows)}"
        )

    def check(
        self, submission: Bundle, manifest: Manifest, settings: ViewerSettings, context: Context
    ) -> list[Problem]:
        from evaluation.viewer.pipeline.check import read_folders

        return read_folders(submission, manifest, settings)[1]

    def score(self, submission: Bundle, truth: Truth, settings: ViewerSettings, context: Context) -> Scores:
        from evaluation.viewer.ground_truth.answer_keys import find_answer_keys
        from evaluation.viewer.pipeline.check import read_folders
        from evaluation.viewer.pipeline.score import score_task

        keys = find_answer_keys(truth.files, truth.digests)
        folders, problems = read_folders(submission, truth.manifest, settings)
        if any(problem.severity == "error" for problem in problems):
            return Scores(problems=problems)
        task_scores = []
        for case in truth.manifest.cases:
            key = keys[case.id]
            folder = folders[case.id]
            ratings = truth.ratings.get(case.id, {})
            task_scores.append(
                score_task(case, key, submission, folder, settings=settings, ratings=ratings, context=context)
            )
            context.progress(len(task_scores), len(folders))
        cases = metrics.add_subgroup_scores(
            [case for each in task_scores for case in each.cases], truth.manifest
        )
        return Scores(
            cases=cases,
            sets={
                split: metrics.control_pair_scores(cases, truth.manifest, ids)
                for split, ids in truth.splits.items()
            },
            problems=problems + [problem for each in task_scores for problem in each.problems],
            flags=[flag for each in task_scores for flag in each.flags],
            artifacts=[artifact for each in task_scores for artifact in each.artifacts],
        )

    def items(self, result: Result) -> list[Item]:
        items = []
        for case in result.cases:
            questions = _QUESTIONS.validate_python(case.details.get("to_rate", []))
            items += [Item.model_validate({"case": case.id, **question}) for question in questions]
        return items
