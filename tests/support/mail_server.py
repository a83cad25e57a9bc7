"""A real SMTP server, aiosmtpd, on loopback. It requires a login, and keeps what it is sent."""

import email
import email.policy
from contextlib import contextmanager

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.servers import free_port

USERNAME, PASSWORD = "medalist", "the-mail-password"


class MailServer:
    """An SMTP server that refuses the next `refusals` messages temporarily, and `unknown`
    addresses always.
    """

    def __init__(self):
        self.port = free_port()
        self.url = f"smtp://{USERNAME}:{PASSWORD}@127.0.0.1:{self.port}"
        self.inbox, self.refusals, self.unknown = [], 0, set()

    async def handle_RCPT(self, server, session, envelope, address, options):
        if not session.authenticated:
            return "530 Log in first"
        if address in self.unknown:
            return "550 No such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.refusals:
            self.refusals -= 1
            return "451 Try later"
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message["Delivered-To"] = ", ".join(envelope.rcpt_tos)
        self.inbox.append(message)
        return "250 OK"


def _check_login(server, session, envelope, mechanism, login):
    """Check a login, and quote a wrong password in the refusal, as a careless server would."""
    if (login.login.decode(), login.password.decode()) == (USERNAME, PASSWORD):
        return AuthResult(success=True)
    return AuthResult(success=False, handled=False, message=f"535 Wrong password {login.password.decode()}")


@contextmanager
def mail_server():
    server = MailServer()
    controller = Controller(
        server,
        hostname="127.0.0.1",
        port=server.port,
        server_hostname="localhost",
        authenticator=_check_login,
        auth_require_tls=False,
    )
    controller.start()
    try:
        yield server
    finally:
        controller.stop()


def use(server, settings, password=PASSWORD):
    """Point this process's Django at the server."""
    settings.MAIL_TO_CONSOLE, settings.EMAIL_BACKEND = False, "django.core.mail.backends.smtp.EmailBackend"
    settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", server.port
    settings.EMAIL_HOST_USER, settings.EMAIL_HOST_PASSWORD = USERNAME, password
