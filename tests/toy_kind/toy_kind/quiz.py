"""A toy task kind with per-case scores that uses the GPU queue, the cache, flags, artifacts and a panel."""

import json
from pathlib import Path

from evaluation.contract import (
    Artifact,
    Case,
    CaseResult,
    Flag,
    Manifest,
    Metric,
    Problem,
    Scores,
    Settings,
    TruthReport,
    Verifier,
)
from evaluation.intake import read_json


def answers(files):
    return read_json(files, files.find("answers.json").name)


class QuizSettings(Settings):
    points: float = 1


class Quiz(Verifier[QuizSettings]):
    title = "Quiz"
    version = 1
    settings_model = QuizSettings
    panel = Path(__file__).with_name("panel.html")

    def metrics(self, settings, manifest):
        return [Metric(name="points", label="Points", revealing=True), Metric(name="length", label="Length")]

    def queue(self, settings, manifest):
        return "gpu"

    def describe(self, truth, settings, context):
        return TruthReport(manifest=Manifest(cases=[Case(id=id_) for id_ in answers(truth)]))

    def write_sample(self, manifest, settings, folder):
        (folder / "answers.json").write_text(json.dumps({case.id: "?" for case in manifest.cases}))

    def write_inputs(self, truth, manifest, settings, folder):
        (folder / "questions.txt").write_text("".join(f"{id_}?\n" for id_ in answers(truth)))

    def check(self, submission, manifest, settings, context):
        given = answers(submission)
        missing = [case.id for case in manifest.cases if case.id not in given]
        return [Problem.error("missing", f"No answer to {id_}.", case=id_) for id_ in missing]

    def score(self, submission, truth, settings, context):
        given, right = answers(submission), answers(truth.files)
        scores = Scores()
        for case in truth.manifest.cases:
            answer = given[case.id]
            first = context.cache.get(case.id) or context.cache.put_if_absent(case.id, answer.encode())
            scores.cases.append(
                CaseResult(
                    id=case.id,
                    metrics={"points": settings.points * (answer == right[case.id]), "length": len(answer)},
                    details={"given": answer, "first": first.decode() == answer},
                    revealing={"right": right[case.id]},
                )
            )
            (context.artifacts / f"{case.id}.txt").write_text(right[case.id])
            scores.artifacts.append(Artifact(name=f"{case.id}.txt", case=case.id))
            if answer == "copied":
                scores.flags.append(Flag(code="copy", case=case.id, message="Looks copied.", hold=True))
        return scores
