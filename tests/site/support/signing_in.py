"""Logging in through the real pages, with Django's client."""

import re

from django.test import Client

from tests.support.totp import code

SET_UP, PROMPT = "/accounts/2fa/totp/activate/", "/accounts/2fa/authenticate/"


def give_password(name, password="secret"):
    client = Client()
    client.post("/accounts/login/", {"login": name, "password": password})
    return client


def is_in(client):
    return client.get("/account/").status_code == 200


def passes(client, a_code):
    client.post(PROMPT, {"code": a_code})
    return is_in(client)


def turn_on(client):
    """Returns the app's key and the recovery codes."""
    key = re.search(r'id="totp-key">(\w+)', client.get(SET_UP).text)[1]
    page = client.post(SET_UP, {"code": code(key)}, follow=True).text
    return key, re.findall(r"<code>(\d{8})</code>", page)


def protect(person):
    person.browser = give_password(person.user.username)
    return turn_on(person.browser)
