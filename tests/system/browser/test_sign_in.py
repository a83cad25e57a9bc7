"""Chromium logs in through TOTP, and through an OpenID provider on loopback."""

import pytest
from playwright.sync_api import expect

from tests.support.openid import Provider
from tests.support.running_site import RunningSite
from tests.support.servers import serving
from tests.support.totp import code
from tests.system.browsing import sign_up


@pytest.fixture(scope="module")
def provider():
    with serving(Provider()) as provider:
        yield provider


@pytest.fixture(scope="module")
def site(provider, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sign-in")
    with RunningSite(folder, MEDALIST_REQUIRE_TOTP="1", **provider.environment) as site:
        yield site.start("serve", "--no-workers")


def press(page, button):
    page.get_by_role("button", name=button).click()


def enter(page, a_code, button):
    page.fill("[name=code]", a_code)
    press(page, button)


@pytest.mark.long
def test_an_admin_must_set_totp_up_and_then_logs_in_with_a_code_or_a_recovery_code(site, new_page):
    page = new_page(color_scheme="dark")
    page.goto(site.printed(r"Make the first admin at (\S+)"))
    sign_up(page, "root", "Make the admin")
    expect(page.locator(".qr")).to_have_css("background-color", "rgb(255, 255, 255)")
    key = page.inner_text("#totp-key")
    enter(page, code(key), "Turn it on")
    recovery_code = page.locator(".recovery-codes code").first.inner_text()

    for each in (code(key, periods_ahead=1), recovery_code):
        page = new_page()
        page.goto(f"{site.url}/admin/")
        page.fill("[name=login]", "root")
        page.fill("[name=password]", "a long and odd phrase")
        press(page, "Log in")
        enter(page, "wrong", "Log in")
        expect(page.get_by_text("That code is wrong")).to_be_visible()
        enter(page, each, "Log in")
        expect(page.get_by_role("heading", name="Site administration")).to_be_visible()


def test_someone_signs_up_and_then_logs_in_through_the_provider(site, new_page):
    for first_time in (True, False):
        page = new_page()
        page.goto(f"{site.url}/account/")
        press(page, "Continue with Example University")
        press(page, "Allow")
        if first_time:
            press(page, "Sign up")
        expect(page.get_by_role("heading", name="ines")).to_be_visible()
        expect(page.get_by_text("Example University is connected")).to_be_visible()
