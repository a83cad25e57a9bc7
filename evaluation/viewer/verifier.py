"""The `viewer` kind. Its libraries and its tasks load only when a method needs them."""

import hashlib
import re
import shutil
from pathlib import Path
from typing import Any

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


class Viewer(Verifier[ViewerSettings]):
    title = "DICOM viewer tasks"
    version = 2
    settings_model = ViewerSettings
    checks_while_scoring = True
    self_reported = True
    takes_empty_runs = True
    rated = True
    rates_every_submission = True
    submission_format = (
        "An archive with a folder for each task that your agent attempted, whose `output/` holds its answer, "
        "its exports and any audit log. A task that is left out scores 0. **The overall score needs every "
        "platform's folders in one upload;** each platform, viewer and difficulty also has its own board."
    )
    submission_example = (
        "run.zip\n  T03/output/hu.json\n  T03/output/circles.jpg\n  T03/output/audit.xml\n  …"
    )
    truth_format = "An archive of the `truth/` folder that `medalist viewer generate --out DIR` writes."
    baseline = Path(__file__).with_name("baseline.py")
    panel = Path(__file__).with_name("panel.html")
    panel_shows = ("groups", "cases")

    def metrics(self, settings: ViewerSettings, manifest: Manifest) -> list[Metric]:
        return list(metrics.definitions(manifest))

    def case_id(self, text: str) -> str:
        found = re.fullmatch(r"(?:.*-)?t([0-9]{1,2})", text.strip().casefold())
        return f"T{int(found[1]):02}" if found else text.strip()

    def describe(self, truth: Bundle, settings: ViewerSettings, context: Context) -> TruthReport:
        from evaluation.viewer.ground_truth import secrecy
        from evaluation.viewer.ground_truth.answer_keys import find_keys

        keys, cases = find_keys(truth), []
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
        from evaluation.viewer.ground_truth.answer_keys import find_keys, identity_warnings

        keys, warnings = find_keys(truth), list[Problem]()
        for case in manifest.cases:  # Each raises at what it cannot read.
            study, _ = keys[case.id].open()
            for image in study.images:
                image.load()
            warnings += identity_warnings(keys[case.id], study)
        return warnings

    def write_sample(self, manifest: Manifest, settings: ViewerSettings, folder: Path) -> None:
        for case in manifest.cases:
            (output := folder / case.id / "output").mkdir(parents=True)
            details: Any = case.details
            starter.solve(folder, details, output)
        # A sample of one file would be sent bare, and so lose its task's folder.
        (folder / "README.txt").write_text("Each answer here is its instruction's example.\n", "utf-8")

    def write_inputs(self, truth: Bundle, manifest: Manifest, settings: ViewerSettings, folder: Path) -> None:
        from evaluation.viewer.ground_truth.answer_keys import find_keys

        keys = find_keys(truth)
        for case in manifest.cases:
            (pack := folder / case.id).mkdir(parents=True)
            for name, data in packs.texts(CATALOG[case.id]).items():
                (pack / name).write_bytes(data)
            for name in keys[case.id].pack_files:
                (path := pack / name.removeprefix(keys[case.id].folder)).parent.mkdir(
                    parents=True, exist_ok=True
                )
                with truth.open(name) as source, path.open("wb") as target:
                    shutil.copyfileobj(source, target)

    def notes(self, manifest: Manifest, settings: ViewerSettings) -> str:
        rows = (
            f"| {each.id} | {each.title} | {each.viewer} | {', '.join(each.platforms)} | {each.difficulty} | "
            f"{', '.join(each.interactions).capitalize()} |\n"
            for each in (CATALOG[case.id] for case in manifest.cases)
        )
        logs = (
            "A task scores 0 without a clean file-access log."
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
        from evaluation.viewer.ground_truth.answer_keys import find_keys
        from evaluation.viewer.pipeline.check import read_folders
        from evaluation.viewer.pipeline.score import mark

        keys, (folders, problems) = find_keys(truth.files), read_folders(submission, truth.manifest, settings)
        if any(problem.severity == "error" for problem in problems):
            return Scores(problems=problems)
        marked = []
        for case in truth.manifest.cases:
            key, folder, ratings = keys[case.id], folders[case.id], truth.ratings.get(case.id, {})
            marked.append(
                mark(case, key, submission, folder, settings=settings, ratings=ratings, context=context)
            )
            context.progress(len(marked), len(folders))
        cases = metrics.completed([case for each in marked for case in each.cases], truth.manifest)
        return Scores(
            cases=cases,
            sets={
                split: metrics.pair_values(cases, truth.manifest, ids) for split, ids in truth.splits.items()
            },
            problems=problems + [problem for each in marked for problem in each.problems],
            flags=[flag for each in marked for flag in each.flags],
            artifacts=[artifact for each in marked for artifact in each.artifacts],
        )

    def items(self, result: Result) -> list[Item]:
        items = []
        for case in result.cases:
            questions: Any = case.details.get("to_rate", [])
            items += [Item(case=case.id, **question) for question in questions]
        return items
