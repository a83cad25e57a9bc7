"""A bad network on loopback: it passes connections on to a site, and cuts them as it is told."""

import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from tests.support.servers import serving


class _Link(socketserver.BaseRequestHandler):
    forgotten = False

    def is_forgotten(self):
        """Return whether this connection has met a silence, after which it passes nothing, as behind a
        firewall.
        """
        self.forgotten |= self.server.silent
        return self.forgotten

    def handle(self):
        with suppress(OSError), socket.create_connection(self.server.site) as self.site:
            threading.Thread(target=self.answers, daemon=True).start()
            while data := self.request.recv(1 << 18):
                if self.is_forgotten():
                    continue
                relay = self.server
                relay.sent += len(data)
                self.site.sendall(data)
                time.sleep(relay.pause)
                if relay.cuts and relay.sent >= relay.cuts[0]:
                    del relay.cuts[0]
                    break
            self.site.shutdown(socket.SHUT_RDWR)

    def answers(self):
        with suppress(OSError):
            while data := self.site.recv(1 << 18):
                if self.is_forgotten():
                    continue
                if self.server.swallow and self.server.swallow in data:
                    self.server.swallow = None
                    break
                self.request.sendall(data)
        # With its reading side shut, Linux never reopens a full window, and a busy sender would hang unaware.
        with suppress(OSError):
            if not self.is_forgotten():
                self.request.shutdown(socket.SHUT_WR)


@contextmanager
def relay_to(url):
    """Run a relay to a site, which breaks at each byte count in `cuts` and loses one answer with `swallow`.

    A connection that is used while the relay is `silent` stays open, and never passes anything again.
    """
    with serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Link)) as relay:
        relay.daemon_threads, relay.site = True, ("127.0.0.1", urlsplit(url).port)
        relay.url = f"http://127.0.0.1:{relay.server_address[1]}"
        relay.sent, relay.cuts, relay.swallow, relay.pause = 0, [], None, 0
        relay.silent = False
        yield relay
