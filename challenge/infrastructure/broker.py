"""Configure Celery, and send wake-up messages.

A message carries no job: workers get jobs from the database.
"""

import logging
import ssl
import threading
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
_PAUSE_SECONDS = 0.1
# For each queue that has just had a message: whether another has been asked for since.
_pausing: dict[str, bool] = {}
_PAUSING_LOCK = threading.Lock()


def wake(queue: str) -> None:
    """Send a Celery message that tells a worker of the given queue to look for jobs in the database.

    A failure is only logged, because workers also check the database periodically. The calls that come while
    a message is sent, or just after, return at once and share one later message. So a rush of uploads sends
    few messages, and only one of them waits for a silent broker.
    """
    with _PAUSING_LOCK:
        if queue in _pausing:
            _pausing[queue] = True
            return
        _pausing[queue] = False
    try:
        with app.connection_for_write(transport_options=_FAIL_FAST) as connection:
            app.send_task(WAKE, queue=queue, connection=connection, retry=False)
    except Exception as error:
        logging.getLogger(__name__).warning("Could not wake a %s worker: %s", queue, error)
    finally:
        _begin_pause(queue)


def _begin_pause(queue: str) -> None:
    pause = threading.Timer(_PAUSE_SECONDS, _end_pause, [queue])
    pause.daemon = True
    try:
        pause.start()
    except RuntimeError:  # The process can start no more threads, and the pause must not last for ever.
        del _pausing[queue]


def _end_pause(queue: str) -> None:
    with _PAUSING_LOCK:
        is_wanted = _pausing.pop(queue)
    if is_wanted:
        wake(queue)
