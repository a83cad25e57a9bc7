"""Read the scores that a program wrote. Whatever is missing or is no finite number is a failure."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import yaml

from evaluation import wording
from evaluation.contract import Case, CaseResult, Problem, Scores, ScoringFailed, Values
from evaluation.program.running import FinishedRun
from evaluation.program.settings import ProgramSettings
from evaluation.sandbox.description import MB, Cause

MAX_SCORE_FILE_BYTES = 64 * MB
_MAX_LOG_CHARACTERS = 20_000
_MAX_OUTPUT_CHARACTERS = 5_000
_MAX_MESSAGE_CHARACTERS = 1_000
_MAX_VALUE = 1e100  # Sums and squares of larger values could overflow.
_TOLERANCE = 1e-6  # It allows for a mean in single precision.
_ABSENT = object()


class _BadOutput(Exception):
    """The program's output cannot be used. The message is for the organizers."""


def read_scores(run: FinishedRun, settings: ProgramSettings, split: str, cases: Sequence[Case]) -> Scores:
    """Turn a run into scores, with its log. Raise ScoringFailed, with the log, if it gave none."""
    printed = run.outcome.log.rstrip()
    if len(printed) > _MAX_LOG_CHARACTERS:
        printed = f"[The start is left out.]\n{printed[-_MAX_LOG_CHARACTERS:]}"
    log = [f"It printed:\n{printed}" if printed else "It printed nothing."]
    try:
        if run.outcome.cause != Cause.SUCCEEDED:
            status = run.outcome.exit_status
            raise _BadOutput(
                run.outcome.cause.sentence + (f" Its exit status is {status}." if status else "")
            )
        file = _score_file(run)
        text = file.read_text("utf-8-sig", errors="replace").replace("\0", "\ufffd")
        rest = "\n[The rest is left out.]" if len(text) > _MAX_OUTPUT_CHARACTERS else ""
        log.append(f"It wrote {file.name}:\n{text[:_MAX_OUTPUT_CHARACTERS].rstrip()}{rest}")
        output = _parse(text, file.name)
        problems = _problems(output.get("problems")) if run.convention.has_problems else []
        if any(problem.severity == "error" for problem in problems):
            scores = Scores()
        elif run.convention.has_problems and output.keys().isdisjoint({"metrics", "cases"}):
            example = json.dumps({"metrics": dict.fromkeys(settings.paths.values(), 0.5)})
            raise _BadOutput(f'{file.name} has no "metrics". Write it in the form {example}.')
        else:
            overall = output.get("metrics", {}) if run.convention.has_problems else output
            scores = _scores(overall, output.get("cases"), settings, split, cases)
    except _BadOutput as fault:
        report = "\n\n".join([f"The scoring program failed. {fault}", *log])
        raise ScoringFailed(report.encode(errors="replace").decode().replace("\0", "")) from None
    if "cases" in output and not settings.per_case and run.convention.has_problems:
        log.insert(0, "Its values for each case are not used, because the setting per_case names no metric.")
    summary = f"The scoring program finished in {run.outcome.seconds:.1f} s."
    return replace(scores, problems=problems, log="\n\n".join([summary, *log]))


def _score_file(run: FinishedRun) -> Path:
    for name in run.convention.score_files:
        if (file := run.output_folder / name).is_file():
            if file.stat().st_size > MAX_SCORE_FILE_BYTES:
                raise _BadOutput(f"{name} is over the limit of {wording.size(MAX_SCORE_FILE_BYTES)}.")
            return file
    message = f"It did not write {run.convention.output_folder}/{run.convention.score_files[0]}."
    if written := sorted(path.name for path in run.output_folder.glob("*")):
        message += f" It wrote {wording.listing(written)}. Check the file's name and the setting convention."
    raise _BadOutput(message)


def _parse(text: str, name: str) -> Mapping[str, object]:
    try:
        # Codabench reads scores.txt as YAML. The base loader keeps keys such as `1` or `no` as text.
        output = json.loads(text) if name.endswith(".json") else yaml.load(text, yaml.BaseLoader)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise _BadOutput(f"{name} cannot be read: {str(error)[:300]}") from None
    if not isinstance(output, dict):
        example = '{"NAME": 0.5}' if name.endswith(".json") else "NAME: 0.5"
        raise _BadOutput(f"{name} must hold names with their values, in the form {example}.")
    return output


def _problems(listed: object) -> list[Problem]:
    """Read the problems for the participant. A plain text is an error."""
    problems = []
    for each in listed if isinstance(listed, list) else [listed] if listed else []:
        fields = each if isinstance(each, dict) else {"message": each}
        message, severity = fields.get("message"), fields.get("severity", "error")
        if not (isinstance(message, str) and message.strip() and severity in ("error", "warning")):
            raise _BadOutput(
                'Each of its problems must be a text, or like {"severity": "warning", "message": "..."}.'
            )
        problems.append(Problem(severity=severity, code="program", message=message[:_MAX_MESSAGE_CHARACTERS]))
    return problems


def _scores(
    overall: object, by_case: object, settings: ProgramSettings, split: str, cases: Sequence[Case]
) -> Scores:
    results = _case_results(by_case, settings.per_case, cases) if settings.per_case else []
    values: Values = {}
    for name, path in settings.paths.items():
        if name not in settings.per_case:
            values[name] = _number(overall, path, "Its output")
        elif _look_up(overall, path) is not _ABSENT:
            own = _number(overall, path, "Its output")
            mean = math.fsum(result.metrics[name] or 0 for result in results) / len(results)
            if not math.isclose(own, mean, rel_tol=_TOLERANCE, abs_tol=1e-12):
                raise _BadOutput(
                    f"It reports {own!r} for {name}, but the mean of its values for the cases is {mean!r}. "
                    f"To rank by the mean, do not report an overall {name}. To rank by the program's own "
                    f"value, remove {name} from the setting per_case."
                )
    return Scores(cases=results, sets={split: values})


def _case_results(by_case: object, metrics: Sequence[str], cases: Sequence[Case]) -> list[CaseResult]:
    if not isinstance(by_case, dict):
        example = json.dumps({cases[0].id: {metrics[0]: 0.5}}, ensure_ascii=False)
        raise _BadOutput(f'The setting per_case asks for values like "cases": {example}, which it lacks.')
    if missing := [case.id for case in cases if case.id not in by_case]:
        raise _BadOutput(f"It reports no values for {wording.listing(missing)}. Every case needs them.")
    if unknown := sorted(by_case.keys() - {case.id for case in cases}):
        raise _BadOutput(f"It reports values for {wording.listing(unknown)}, but was given no such case.")
    return [
        CaseResult(
            id=case.id,
            unit=case.unit or case.id,
            groups=case.groups,
            metrics={name: _number(by_case[case.id], name, f"The case {case.id}") for name in metrics},
        )
        for case in cases
    ]


def _number(values: object, path: str, where: str) -> float:
    value = _look_up(values, path)
    if value is _ABSENT:
        others = f", and has {wording.listing(values)}" if isinstance(values, dict) and values else ""
        raise _BadOutput(f"{where} lacks {path}{others}. Correct the program, or the setting metrics.")
    if isinstance(value, int | float | str):
        with suppress(ValueError, OverflowError):
            if abs(number := float(value)) <= _MAX_VALUE:
                return number
    shown = "a list or an object" if isinstance(value, list | dict) else json.dumps(value)[:60]
    raise _BadOutput(f"{where} has {shown} for {path}, which must be a finite number.")


def _look_up(value: object, path: str) -> object:
    """Follow a path such as `aggregates.dice.mean` or `results.0.dice`. A key may itself contain dots."""
    if isinstance(value, list):
        value = {str(place): item for place, item in enumerate(value)}
    if not isinstance(value, dict):
        return _ABSENT
    if path in value:
        return value[path]
    for place in (place for place, character in enumerate(path) if character == "."):
        if (found := _look_up(value.get(path[:place]), path[place + 1 :])) is not _ABSENT:
            return found
    return _ABSENT
