"""Write small tables, and score them as `medalist score` does."""

import pytest

from evaluation.contract import BadTruth
from tests.support.scoring import rubric_of, score


def table(ids=None, **columns):
    """Return CSV text. A column is a list, or a string of values with spaces between them."""
    columns = {
        name: cells.split() if isinstance(cells, str) else list(cells) for name, cells in columns.items()
    }
    count = len(next(iter(columns.values())))
    ids = ids.split() if isinstance(ids, str) else ids or [f"c{number:03}" for number in range(count)]
    rows = zip(ids, *columns.values(), strict=True)
    return "".join(",".join(map(str, row)) + "\n" for row in [["id", *columns], *rows])


class Tables:
    def __init__(self, folder):
        self.folder = folder

    def file(self, name, content):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def result(self, truth, submission, **settings):
        files = self.file("sent.csv", submission), self.file("truth.csv", truth)
        return score(*files, kind="classification", **settings)

    def metrics(self, truth, submission, **settings):
        result = self.result(truth, submission, **settings)
        assert result.valid, result.problems
        return result.metrics

    def errors(self, truth, submission, **settings):
        result = self.result(truth, submission, **settings)
        assert not result.valid
        return " ".join(problem.message for problem in result.problems)

    def rubric(self, truth, **settings):
        return rubric_of(self.file("truth.csv", truth), kind="classification", **settings)

    def task(self, truth, **settings):
        return self.rubric(truth, **settings).manifest.details["task"]

    def refusal(self, truth, **settings):
        with pytest.raises(BadTruth) as caught:
            self.rubric(truth, **settings)
        return str(caught.value)


TRUTH_C = table(label="1 1 1 1 0 0 0 0 0 0")
SCORES_C = table(score=".9 .8 .6 .3 .8 .5 .4 .3 .2 .1")
