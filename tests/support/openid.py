"""A small OpenID provider on loopback. It insists on the client's secret and on PKCE."""

import base64
import hashlib
import json
import secrets
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

import jwt

CLIENT_ID, CLIENT_SECRET = "medalist", "a secret: 32+ bytes, 100%25 of it"


class Provider(ThreadingHTTPServer):
    """Whoever approves is `person`. `in_token` overrides claims of the ID token.

    The client is registered for `auth_method` alone. The discovery document lists `advertised`, if any.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.person = {"sub": "17", "preferred_username": "ines", "email": "ines@example.org"}
        self.in_token, self.grants, self.sessions = {}, {}, {}
        self.auth_method, self.advertised, self.tried = "client_secret_basic", None, []
        self.environment = {
            "MEDALIST_OIDC_URL": self.url,
            "MEDALIST_OIDC_CLIENT_ID": CLIENT_ID,
            "MEDALIST_OIDC_CLIENT_SECRET": CLIENT_SECRET,
            "MEDALIST_OIDC_NAME": "Example University",
        }

    def configuration(self):
        paths = {"authorization_endpoint": "authorize", "token_endpoint": "token", "userinfo_endpoint": "me"}
        addresses = {name: f"{self.url}/{path}" for name, path in (paths | {"jwks_uri": "keys"}).items()}
        methods = {"token_endpoint_auth_methods_supported": self.advertised} if self.advertised else {}
        return {"issuer": self.url, **addresses, **methods}

    def approve(self, url):
        """Approve a login, and return the URL that the browser is sent back to."""
        asked = dict(parse_qsl(urlsplit(url).query))
        assert (asked["client_id"], asked["code_challenge_method"]) == (CLIENT_ID, "S256")
        assert "openid" in asked["scope"].split()
        self.grants[code := secrets.token_hex()] = asked
        return f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"

    def knows_client(self, form, authorization):
        """Authenticate the client as RFC 6749, section 2.3.1, says."""
        if authorization:
            pair = base64.b64decode(authorization.removeprefix("Basic ")).decode()
            method, client = "client_secret_basic", tuple(map(unquote_plus, pair.split(":", 1)))
        else:
            method, client = "client_secret_post", (form["client_id"], form["client_secret"])
        self.tried.append(method)
        return (method, client) == (self.auth_method, (CLIENT_ID, CLIENT_SECRET))

    def exchange(self, form, authorization):
        if not self.knows_client(form, authorization):
            return {"error": "invalid_client"}
        asked = self.grants.pop(form["code"])
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        sent = form["redirect_uri"], base64.urlsafe_b64encode(digest).decode()[:-1]
        if sent != (asked["redirect_uri"], asked["code_challenge"]):
            return {"error": "invalid_grant"}
        now = int(time.time())
        claims = {"iss": self.url, "aud": CLIENT_ID, "sub": self.person["sub"], "iat": now, "exp": now + 60}
        self.sessions[access := secrets.token_hex()] = self.person
        id_token = jwt.encode(claims | self.in_token, CLIENT_SECRET)
        return {"access_token": access, "token_type": "Bearer", "id_token": id_token}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        match urlsplit(self.path).path:
            case "/.well-known/openid-configuration":
                self.answer(self.server.configuration())
            case "/authorize":
                self.send(200, '<form method="post"><button>Allow</button></form>', "text/html")
            case "/me":
                self.answer(self.server.sessions[self.headers["Authorization"].removeprefix("Bearer ")])
            case _:
                self.send(404)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path == "/token":
            self.answer(self.server.exchange(form, self.headers["Authorization"]))
        else:
            self.send(303, Location=self.server.approve(self.path))

    def answer(self, document):
        self.send(400 if "error" in document else 200, json.dumps(document), "application/json")

    def send(self, status, text="", content_type="text/plain", **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Type": content_type}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
