"""The name, logo and introduction that admins give a site, on its pages and in its emails."""

import io
import re

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from PIL import Image

from challenge.models import AuditEvent, SiteSettings
from tests.site.support import forms

SETTINGS = "/admin/challenge/sitesettings/1/change/"


def save(admin, **fields):
    admin.page("/admin/challenge/sitesettings/")
    return admin.browser.post(SETTINGS, {"challenge_creators": "permitted"} | fields)


def red_logo():
    Image.new("RGB", (40, 20), (200, 0, 0)).save(buffer := io.BytesIO(), "PNG")
    return SimpleUploadedFile("logo.png", buffer.getvalue())


def logo_on_the_home_page():
    return re.search(r'class="brand"[^>]*><img src="([^"]+)"', Client().get("/").text)[1].replace(
        "&amp;", "&"
    )


def test_a_new_site_is_named_medalist(world):
    page = Client().get("/").text
    assert "<title>Challenges · Medalist</title>" in page
    assert logo_on_the_home_page() == "/static/icon.svg"
    assert Client().get("/logo").status_code == 404


def test_the_name_and_introduction_are_text_on_the_pages(world):
    save(world.admin(), name="R&D <Lab>", introduction="Run by **us**. <script>alert(1)</script>")
    page = Client().get("/").text
    assert "<title>Challenges · R&amp;D &lt;Lab&gt;</title>" in page
    assert "Run by <strong>us</strong>. &lt;script&gt;" in page
    assert "Log in to R&D <Lab>" in forms.words(Client().get("/accounts/login/"))
    assert "Sign up for R&D <Lab>" in forms.words(Client().get("/accounts/signup/"))


def test_the_logo_is_shown_kept_and_removed(world):
    admin = world.admin()
    save(admin, new_logo=red_logo())
    save(admin, name="Renamed")
    sent = Image.open(io.BytesIO(Client().get(logo_on_the_home_page()).content))
    assert sent.size == (40, 20)
    assert sent.convert("RGB").getpixel((20, 10))[0] > 190
    save(admin, remove_logo="on")
    assert logo_on_the_home_page() == "/static/icon.svg"
    assert AuditEvent.objects.filter(action="sitesettings.changed").count() == 3


def test_a_logo_that_is_no_picture_is_refused_and_what_was_typed_is_kept(world):
    answer = save(world.admin(), name="Typed", new_logo=SimpleUploadedFile("logo.png", b"<html>"))
    assert "logo.png" in " ".join(forms.errors(answer))
    assert 'value="Typed"' in answer.text
    assert SiteSettings.objects.values_list("name", "logo").get() == ("", None)


def test_every_email_has_the_sites_name(world, mailoutbox, settings):
    settings.ACCOUNT_EMAIL_VERIFICATION = "mandatory"
    save(world.admin(), name="R&D Lab")
    phase = world.phase()
    world.participant(phase).submit(phase, 9)
    world.work()
    password = "a long and odd phrase"
    for name, email in (("new", "new@example.org"), ("twin", "ann@example.org")):
        fields = {"username": name, "email": email, "password1": password, "password2": password}
        Client().post("/accounts/signup/", fields)
    for email in ("root@example.org", "nobody@example.org"):
        Client().post("/accounts/password/reset/", {"email": email})
    assert [mail.subject for mail in mailoutbox] == [
        "[R&D Lab] The challenge: your submission is scored",
        "[R&D Lab] Verify your email address",
        "[R&D Lab] You already have an account",
        "[R&D Lab] Choose a new password",
        "[R&D Lab] No account has this address",
    ]
    for mail in mailoutbox[1:]:
        assert " R&D Lab" in mail.body
        assert "http://testserver/accounts/" in mail.body
