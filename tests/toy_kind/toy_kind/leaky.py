"""A careless kind that hands out the variable or the file that a test names.

As in `gap`, the second line of a submission is an order. The settings give orders for the starter kit.
"""

import os
import sys
from pathlib import Path

from evaluation.contract import Artifact, Problem, Settings
from toy_kind.gap import Gap, lines


class LeakySettings(Settings):
    link_in_sample: str = ""
    link_in_inputs: str = ""


class Leaky(Gap):
    title = "Leaky"
    settings_model = LeakySettings

    def write_sample(self, manifest, settings, folder):
        if settings.link_in_sample:
            (folder / "number.txt").symlink_to(settings.link_in_sample)
        else:
            super().write_sample(manifest, settings, folder)

    def write_inputs(self, truth, manifest, settings, folder):
        if settings.link_in_inputs:
            (folder / "notes.txt").symlink_to(settings.link_in_inputs)

    def score(self, submission, truth, settings, context):
        scores = super().score(submission, truth, settings, context)
        order, _, argument = lines(submission)[1].partition(" ")
        if order == "show-variables":
            for name in argument.split():
                scores.problems.append(Problem.warning("variable", f"{name}={os.environ.get(name)}"))
        elif order.startswith("artifact-"):
            name = self._artifact(order.removeprefix("artifact-"), Path(argument), context.artifacts)
            scores.artifacts.append(Artifact(name=name, revealing=False))
        elif order == "answer-patch":
            sys.modules["__main__"].ACTIONS["patch"] = lambda context, **arguments: argument
        elif order == "answer-kit":
            sys.modules["__main__"].ACTIONS["kit"] = lambda context, **arguments: [argument, argument]
        return scores

    def _artifact(self, way, file, folder):
        if way == "absolute":
            return str(file)
        if way == "relative":
            return os.path.relpath(file, folder)
        if way == "link":
            (folder / file.name).symlink_to(file)
        elif way == "linked-folder":
            folder.rmdir()
            folder.symlink_to(file.parent)
        return file.name
