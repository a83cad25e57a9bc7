"""Make the files that `medalist challenge init` writes."""

from pathlib import Path

from challenge import presets
from challenge.domain.blueprints import ChallengeBlueprint
from challenge.domain.definitions.challenge_files import writing
from challenge.domain.errors import NotFound
from evaluation.pipeline import kinds
from evaluation.pipeline.packing import folder_sources

EXAMPLE_SUBMISSION = "example_submission"


def files_of(template: str | None, kind: str | None, *, slug: str, title: str) -> writing.Files:
    """Return the files of a new challenge, which starts from a template or else with one task of a kind."""
    if template is None:
        if kind not in kinds.installed():
            raise NotFound("no-kind", f"There is no kind {kind}. Choose from {', '.join(kinds.installed())}.")
        blueprint = presets.with_one_task(kind, None, slug, title)
    elif template in (templates := presets.available()):
        blueprint = templates[template].build(slug, title)
    else:
        raise NotFound("no-template", f"There is no template {template}. Choose from {', '.join(templates)}.")
    if len(blueprint.tasks) == 1 and (example := kinds.load(blueprint.tasks[0].kind).example):
        return _with_example(blueprint, example)
    return writing.write(blueprint, writing.with_starters(blueprint))


def _with_example(blueprint: ChallengeBlueprint, example: Path) -> writing.Files:
    """Keep only the challenge's first phase, and give it the example's ground truth and settings."""
    [task] = blueprint.tasks
    truth = f"{writing.GROUND_TRUTH_FOLDER}/{task.phases[0].slug}"
    layout = writing.FolderLayout()
    for source, target in (("truth", truth), ("submission", EXAMPLE_SUBMISSION)):
        for path, content in sorted(folder_sources(example / source).items()):
            if "__pycache__" not in path:  # pip compiles every script that it installs.
                layout.add(f"{target}/{path}", content)
    settings = dict(kinds.load(task.kind).example_settings)
    phase = task.phases[0].model_copy(update={"truth": truth, "settings": settings})
    changes = {
        "description": "Describe your challenge here.",
        "tasks": [task.model_copy(update={"phases": [phase]})],
    }
    return writing.write(blueprint.model_copy(update=changes), layout)
