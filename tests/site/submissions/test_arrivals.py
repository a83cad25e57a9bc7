"""Uploads that are being stored hold up the reveal, though several share one marker."""

from contextlib import ExitStack
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.utils import timezone

from challenge.domain.submissions import arrivals
from challenge.models import Arrival
from tests.site.support.world import at_once

SECOND = timedelta(seconds=1)


@pytest.fixture
def phase(world):
    return world.phase()


def marked():
    return list(Arrival.objects.order_by("received_at").values_list("received_at", flat=True))


def test_a_shared_marker_stays_until_its_last_upload_is_done(phase):
    now, first, second = timezone.now(), ExitStack(), ExitStack()
    first.enter_context(arrivals.arriving(phase, at=now))
    second.enter_context(arrivals.arriving(phase, at=now + SECOND))
    first.close()
    assert marked() == [now]
    second.close()
    assert marked() == []
    with arrivals.arriving(phase, at=now + 2 * SECOND):
        assert marked() == [now + 2 * SECOND]


@pytest.mark.parametrize("seconds", [-1, 11])
def test_an_earlier_or_much_later_upload_gets_its_own_marker(phase, seconds):
    now = timezone.now()
    with arrivals.arriving(phase, at=now), arrivals.arriving(phase, at=now + seconds * SECOND):
        assert marked() == sorted([now, now + seconds * SECOND])
    assert marked() == []


def test_a_marker_that_could_not_be_saved_is_not_shared(phase):
    def fail(*arguments):
        raise OperationalError

    now = timezone.now()
    with pytest.MonkeyPatch.context() as patch, pytest.raises(OperationalError):  # noqa: PT012
        patch.setattr(Arrival, "save", fail)
        ExitStack().enter_context(arrivals.arriving(phase, at=now))
    with arrivals.arriving(phase, at=now):
        assert marked() == [now]
    assert marked() == []


@pytest.mark.commits
def test_each_of_many_uploads_at_once_finds_a_marker_that_is_no_later_than_itself(phase):
    def arrive(_):
        with arrivals.arriving(phase, at=(now := timezone.now())):
            return phase.arrivals.filter(received_at__lte=now).exists()

    assert all(at_once(arrive, range(8)))
    assert marked() == []
