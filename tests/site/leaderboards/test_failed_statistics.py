"""Workers, and not readers, ask again for statistics whose job has failed."""

from datetime import timedelta
from unittest.mock import Mock

from django.test import Client
from django.utils import timezone

from challenge.domain.analysis import statistics_job
from challenge.domain.leaderboards import statistics
from challenge.models import Job
from tests.site.support.world import api
from workers.attempt import OverLimit


def test_failed_statistics_are_retried_after_a_wait_that_doubles(world, monkeypatch):
    phase = world.phase()
    jobs = Job.objects.filter(type=Job.Type.STATISTICS)

    def is_pending():
        return Client().get(f"{api(phase)}/leaderboard").json()["pending"]

    def is_retried_after(minutes):
        jobs.update(finished_at=timezone.now() - timedelta(minutes=minutes))
        assert is_pending()
        assert not jobs.filter(finished_at=None).exists()
        statistics.retry_failed()
        return jobs.filter(finished_at=None).exists()

    with monkeypatch.context() as failing:
        failing.setattr(statistics_job, "_computed", Mock(side_effect=OverLimit("It took too long.")))
        world.participant(phase).submit(phase, 9)
        world.work()
        assert (is_retried_after(4), is_retried_after(6)) == (False, True)
        world.work()
        assert (is_retried_after(9), is_retried_after(11)) == (False, True)
    world.work()
    assert not is_pending()
    statistics.retry_failed()
    assert jobs.count() == 3
