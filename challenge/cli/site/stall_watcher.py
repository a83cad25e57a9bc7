"""Watch for stalled job queues. This runs in its own process, because the workers may all be dead."""

import logging
import signal
import sys
import time


def main(pause: float) -> None:
    """Check for stalled job queues every `pause` seconds, until the process is stopped."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C reaches every process of `serve`.
    # This gives the workers time to start, and spares a short-lived site from loading Django again.
    time.sleep(pause)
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
            log.warning(
                "Could not check whether the job queues have stalled: %s",
                str(error).strip(),
                exc_info=unexplained,
            )
        connection.close()
        time.sleep(pause)


if __name__ == "__main__":
    main(float(sys.argv[1]))
