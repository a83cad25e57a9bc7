"""What people do in a browser."""

import os
from pathlib import Path


def look(page, name):
    """Saves a screenshot, if MEDALIST_SCREENSHOTS names a folder."""
    if folder := os.environ.get("MEDALIST_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


def click(page, name):
    """Follow the first link, or press the first button, that has exactly this name."""
    link, button = (page.get_by_role(role, name=name, exact=True) for role in ("link", "button"))
    link.or_(button).first.click()


def log_in(page, url, name, password):
    page.goto(url)
    page.get_by_role("link", name="Log in", exact=True).click()
    page.fill("[name=login]", name)
    page.fill("[name=password]", password)
    page.press("[name=password]", "Enter")
    page.wait_for_url(url)


def sign_up(page, name, button):
    page.fill("[name=username]", name)
    page.fill("[name=email]", f"{name}@example.org")
    for field in ("password1", "password2"):
        page.fill(f"[name={field}]", "a long and odd phrase")
    page.get_by_role("button", name=button).click()


def upload(page, path):
    page.set_input_files("aside [name=file]", path)
    page.get_by_role("button", name="Upload").click()


def create_from_template(page, site, template, *, title, slug):
    """Become the first admin of a site that has just started, and create a draft challenge."""
    page.goto(site.printed(r"first admin at (\S+)"))
    sign_up(page, "olga", "Make the admin")
    page.goto(site.url)
    click(page, "Create a challenge")
    page.fill("[name=title]", title)
    page.fill("[name=slug]", slug)
    page.check(f"[name=preset][value={template}]")
    look(page, f"{slug}-new")
    click(page, "Create the draft")
