"""Write small detection tasks to disk, and score them."""

import itertools
import json

import numpy as np
import pytest

from evaluation.contract import BadTruth
from evaluation.intake import open_bundle
from evaluation.pipeline import scoring
from evaluation.pipeline.rubric import make_rubric
from evaluation.runtime.local_context import local_context
from tests.support.files import write_folder
from tests.support.scoring import rubric_of, score


def table(header, rows):
    return "".join(f"{line}\n" for line in [header, *(",".join(map(str, row)) for row in rows)])


class Tasks:
    """Scores a submission against a ground truth, each given as a dict from a file's name to its content."""

    def __init__(self, folder):
        self._folders = (folder / str(number) for number in itertools.count())

    def write(self, files):
        def encoded(content):
            if isinstance(content, bytes):
                return content
            return (content if isinstance(content, str) else json.dumps(content)).encode()

        return write_folder(next(self._folders), {name: encoded(each) for name, each in files.items()})

    def score(self, sent, truth, **settings):
        return score(self.write(sent), self.write(truth), kind="detection", **settings)

    def rubric(self, truth, **settings):
        return rubric_of(self.write(truth), kind="detection", **settings)

    def error(self, sent, truth, **settings):
        """Return the message of an invalid submission's one error."""
        result = self.score(sent, truth, **settings)
        [message] = [problem.message for problem in result.problems if problem.severity == "error"]
        assert not result.valid
        return message

    def refusal(self, truth, **settings):
        """Return the message with which a ground truth is refused."""
        with pytest.raises(BadTruth) as refused:
            self.rubric(truth, **settings)
        return str(refused.value)

    def in_draws(self, sent, truth, counts, **settings):
        """Compute each metric in some draws. `counts` says how often each has each case, by sorted id."""
        with local_context("detection") as context, open_bundle(self.write(truth)) as files:
            rubric = make_rubric("detection", files, settings, context)
            records = scoring.score_with_records(rubric, self.write(sent), files, context)["all"].records
        pooler, weights = scoring.pooler_of(rubric), np.array(counts, float).T
        return {
            metric.name: pooler.in_draws(metric, records.tables[metric.source], weights)
            for metric in rubric.metrics
        }


def resamples(random, cases, draws=8):
    """Return how often each case is in each of some bootstrap draws, and each draw's cases."""
    counts = random.multinomial(cases, np.full(cases, 1 / cases), draws)
    return counts, [np.repeat(np.arange(cases), each).tolist() for each in counts]


def totals(result):
    """Add up the counts of lesions and detections over a Result's cases."""
    counts = [case.revealing["counts"] for case in result.cases]
    return {name: sum(each[name] for each in counts) for name in counts[0]}
