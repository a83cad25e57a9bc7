"""Publishing and accepting a data-use agreement, and adding questions, as people do on the pages."""

from tests.site.support.world import MANAGE

AGREEMENT = "/challenges/c/agreement/"
REGISTRATION = "/challenges/c/registration/"


def publish(organizer, text):
    page = organizer.browser.get(f"{MANAGE}agreement/")
    button = "Publish a new version" if "Publish a new version" in page.text else "Publish the agreement"
    return organizer.press(page, button, text=text)


def accept(person, page=AGREEMENT, **typed):
    typed = {"full_name": "Ann Ames", "affiliation": "Ames Lab", "accept": "on"} | typed
    return person.press(page, "Accept the agreement", **typed)


def ask(organizer, label, type="short-text", **typed):
    return organizer.press(f"{MANAGE}questions/new/", "Save", label=label, type=type, **typed)


def edit(organizer, slug, **typed):
    return organizer.press(f"{MANAGE}questions/{slug}/edit/", "Save", **typed)


def answer(person, page=REGISTRATION, **answers):
    return person.press(page, "Save", **{f"answer_{slug}": text for slug, text in answers.items()})
