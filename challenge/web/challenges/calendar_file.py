"""Send a challenge's dates as an iCalendar file, which a calendar can import or subscribe to."""

from datetime import UTC

import icalendar
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from challenge.domain.access import lookups
from challenge.domain.challenges import timeline
from challenge.http.downloads import as_attachment


@require_safe
def calendar_file(request: HttpRequest, challenge: str) -> HttpResponse:
    found = lookups.challenge(request.user, challenge)
    now = timezone.now()
    url = request.build_absolute_uri(found.get_absolute_url())
    calendar = icalendar.Calendar()
    calendar.add("version", "2.0")
    calendar.add("prodid", "-//Medalist//Challenge dates//EN")
    calendar.add("x-wr-calname", found.title)
    periods = timeline.periods(list(found.tasks.prefetch_related("phases")), at=now)
    for milestone in timeline.milestones(periods):
        phase_id = min(phase.pk for phase in milestone.phases)
        tasks = "" if milestone.has_every_task else f"For {', '.join(milestone.task_titles)}.\n"
        event = icalendar.Event()
        # The id does not depend on the date, so that a calendar moves the event when the date changes.
        event.add("uid", f"phase-{phase_id}-{milestone.kind}@{request.get_host()}")
        event.add("dtstamp", now)
        event.add("dtstart", milestone.at.astimezone(UTC))
        event.add("summary", f"{found.title}: {milestone.label}")
        event.add("description", f"{tasks}{url}")
        event.add("url", url)
        event.add("transp", "TRANSPARENT")
        calendar.add_component(event)
    response = HttpResponse(calendar.to_ical(), content_type="text/calendar; charset=utf-8")
    return as_attachment(response, f"{found.slug}.ics")
