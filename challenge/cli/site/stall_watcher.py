"""Looks for stalled queues. It is a process apart from the workers, since they may all be dead."""

import logging
import signal
import sys
import time


def main(pause: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C reaches every process of `serve`.
    time.sleep(pause)  # Workers get time to start, and a site that is soon stopped never loads this Django.
    import django

    django.setup()
    from django.db import connection

    from challenge.domain.common import outages
    from challenge.domain.jobs import stall_alerts

    suspected: set[str] = set()
    while True:
        try:
            suspected = stall_alerts.check_queues(suspected)
        except Exception as error:
            unexplained = outages.as_refusal(error) is None
            log = logging.getLogger("challenge.cli.site.stall_watcher")
            log.warning("Could not look for stalls: %s", str(error).strip(), exc_info=unexplained)
        connection.close()
        time.sleep(pause)


if __name__ == "__main__":
    main(float(sys.argv[1]))
