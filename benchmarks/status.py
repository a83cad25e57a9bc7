"""Compare the time and memory of a submission's status and page at 30,000 cases and at 300.

Each release runs this file in a process of its own. Time is processor time, as the median of several requests
that alternate between the two sizes. Memory is the peak of Python's and NumPy's allocations in one request.
"""

import json
import logging
import os
import random
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import chain
from statistics import median

import django
from django.conf import settings
from django.test import Client

SIZES = 300, 30_000
TARGET = 2
UNREADABLE_SHARE = 0.02
# The first release could neither sort nor search.
PLAIN_QUERIES = {"page": ""}
CASE_QUERIES = {
    "a later page": "?page={later}",
    "sorted by score": "?sort=metrics.accuracy",
    "sorted by name, a later page": "?sort=-id&page={later}",
    "a search for one case": "?q=q{last}",
    "a search for all, sorted": "?q=type&sort=-metrics.accuracy",
}

Figures = dict[str, list[tuple[float, float]]]  # By request, the milliseconds and megabytes at each size.


def questions_and_answers(count: int) -> tuple[str, str]:
    rng, questions, answers = random.Random(0), ["id,question,A,B,C,D,answer,type"], ["id,answer"]
    for number in range(count):
        options = ",".join(f"A lesion of {size} mm" for size in rng.sample(range(10**6), 4))
        questions.append(f"q{number},How large is lesion {number}?,{options},B,type{number % 6}")
        answers.append(
            f"q{number},{'Hard to say' if rng.random() < UNREADABLE_SHARE else rng.choice('ABCD')}"
        )
    return "\n".join(questions), "\n".join(answers)


def get(client: Client, url: str) -> None:
    assert client.get(url).status_code == 200


def requests_at(count: int, *, is_first_release: bool) -> Iterator[tuple[str, Callable[[], None]]]:
    """Score a submission, and yield each request with its name. A phase has the feedback that it names."""
    from challenge.models import Phase
    from workers.runner import Runner

    questions, answers = questions_and_answers(count)
    with Runner(["cpu"], "benchmark") as runner:
        world = import_module("tests.site.world" if is_first_release else "tests.site.support.world").World(
            runner
        )
        phase = world.phase({"questions.csv": questions.encode()}, kind="vqa", challenge=f"c{count}")
        ann, olga = world.participant(phase, f"ann{count}"), world.organizer(phase, f"olga{count}")
        submission = ann.submit(phase, answers, "run.csv")
        world.work()

    readers = [(f"Team, feedback {level}", ann, level) for level in ("none", "summary", "cases", "full")]
    for reader, person, feedback in (*readers, ("Organizer", olga, "summary")):
        Phase.objects.filter(pk=phase.pk).update(feedback=feedback)
        yield f"{reader}: status", partial(get, person.api, f"/api/v1/submissions/{submission}")
        sees_cases = person is olga or feedback in ("cases", "full")
        for name, query in (
            PLAIN_QUERIES | (CASE_QUERIES if sees_cases and not is_first_release else {})
        ).items():
            # It is page 1 at 300 questions, since their second page is only half full.
            url = f"/submissions/{submission}/{query.format(later=count // 200, last=count - 1)}"
            yield f"{reader}: {name}", partial(get, person.browser, url)


def requests_for_organs(count: int) -> Iterator[tuple[str, Callable[[], None]]]:
    """Score cases with a random Dice for each of 15 organs, so that a sorted page reads many sections."""
    from tests.site.support.world import quiz
    from workers.runner import Runner

    rng, ids = random.Random(0), [f"case{number}" for number in range(count)]
    organs = [f"organ{number}" for number in range(15)]
    answers = {id_: {"dice": {organ: rng.random() for organ in organs}} for id_ in ids}
    with Runner(["cpu"], "benchmark") as runner:
        world = import_module("tests.site.support.world").World(runner)
        truth = quiz(**dict.fromkeys(ids, "north"))
        phase = world.phase(
            truth, kind="sheet", settings={"regions": organs}, challenge=f"o{count}", feedback="cases"
        )
        bob = world.participant(phase, f"bob{count}")
        submission = bob.submit(phase, json.dumps(answers), "answers.json")
        world.work()
    queries = {
        "page": "",
        "sorted by an organ": "?sort=parts.organ7",
        "a search for one case": f"?q={ids[-1]}",
    }
    for name, query in queries.items():
        yield (
            f"15 organs, feedback cases: {name}",
            partial(get, bob.browser, f"/submissions/{submission}/{query}"),
        )


def measure(*, is_first_release: bool) -> Figures:
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.core.management import call_command

    from challenge.models import Tally

    logging.disable(logging.INFO)
    call_command("migrate", verbosity=0)
    settings.ALLOWED_HOSTS = ["testserver"]

    def milliseconds(request: Callable[[], None]) -> float:
        Tally.objects.all().delete()  # The rate limits start afresh.
        started = time.process_time()
        request()
        return (time.process_time() - started) * 1_000

    def megabytes(request: Callable[[], None]) -> float:
        tracemalloc.start()
        request()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak / 1e6

    figures = {}
    pairs = zip(*(requests_at(size, is_first_release=is_first_release) for size in SIZES), strict=True)
    with_organs = [] if is_first_release else zip(*map(requests_for_organs, SIZES), strict=True)
    for pair in chain(pairs, with_organs):
        requests = [request for _, request in pair]
        rounds = [list(map(milliseconds, requests)) for _ in range(3 if is_first_release else 11)]
        times = map(median, zip(*rounds, strict=True))
        figures[pair[0][0]] = list(zip(times, map(megabytes, requests), strict=True))
    return figures


def show(title: str, figures: Figures) -> float:
    """Print a release's figures, and return the largest ratio."""
    print(f"{title}, at {SIZES[0]:,} and {SIZES[1]:,} cases:")
    ratios = []
    for name, ((small_ms, small_mb), (large_ms, large_mb)) in figures.items():
        ratios += [large_ms / small_ms, large_mb / small_mb]
        print(
            f"  {name:52} {small_ms:5.1f} {large_ms:7.1f} ms, {ratios[-2]:5.2f}×"
            f"  {small_mb:5.2f} {large_mb:6.2f} MB, {ratios[-1]:6.2f}×"
        )
    return max(ratios)


def main() -> None:
    from benchmarks import both_releases

    before, now = map(json.loads, both_releases.run(__file__))
    show("The first release", before)
    largest = show("Now", now)
    print(f"The largest ratio is now {largest:.2f}×, and the target is at most {TARGET}×.")


if __name__ == "__main__":
    if sys.argv[1:]:
        from tests.support import toys

        with tempfile.TemporaryDirectory() as folder, toys.installed(folder):
            print(json.dumps(measure(is_first_release=sys.argv[1] == "first")))
    else:
        main()
