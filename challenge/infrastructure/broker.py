"""Configure Celery, and send wake-up messages.

A message carries no job: workers get jobs from the database.
"""

import logging
import ssl
import time
from urllib.parse import urlsplit

from celery import Celery
from django.conf import settings

WAKE = "medalist.wake"

app = Celery("medalist")
app.conf.update(
    task_default_queue="cpu",
    task_ignore_result=True,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    worker_enable_remote_control=False,
    worker_hijack_root_logger=False,
    worker_prefetch_multiplier=1,
    worker_redirect_stdouts=False,
)
if settings.REDIS_URL:
    app.conf.broker_url = settings.REDIS_URL
    # A firewall or a failover can leave a connection open but silent. Without these limits, a worker would
    # wait on it for ever. kombu drops one whose poll has had no answer within `health_check_interval`.
    app.conf.broker_transport_options = {
        "socket_connect_timeout": 5,
        "socket_timeout": 5,
        "health_check_interval": 5,
    }
    if settings.REDIS_URL.startswith("rediss:") and "ssl_" not in urlsplit(settings.REDIS_URL).query:
        app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}  # kombu would take any certificate.
else:
    app.conf.broker_url = "filesystem://localhost"
    app.conf.broker_transport = "challenge.infrastructure.file_transport:Transport"
    app.conf.broker_transport_options = {"folder": str(settings.DATA / "broker")}

_TIMEOUT_SECONDS = 1
_FAIL_FAST = {
    "max_retries": 0,
    "socket_connect_timeout": _TIMEOUT_SECONDS,
    "socket_timeout": _TIMEOUT_SECONDS,
}
# Only a few uploads are accepted at once, so all would queue up if each waited for a silent broker.
_PAUSE_SECONDS = 5
_paused_until = 0.0  # By the monotonic clock.


def wake(queue: str) -> None:
    """Send a Celery message that tells a worker of the given queue to look for jobs in the database.

    A failure is only logged, because workers also check the database periodically. After a timeout, the
    process sends no message for a few seconds.
    """
    global _paused_until
    begun_at = time.monotonic()
    if begun_at < _paused_until:
        return
    try:
        with app.connection_for_write(transport_options=_FAIL_FAST) as connection:
            app.send_task(WAKE, queue=queue, connection=connection, retry=False)
    except Exception as error:
        if time.monotonic() - begun_at >= _TIMEOUT_SECONDS:
            _paused_until = time.monotonic() + _PAUSE_SECONDS
        logging.getLogger(__name__).warning("Could not wake a %s worker: %s", queue, error)
