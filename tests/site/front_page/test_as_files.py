"""The front page in challenge.yaml, and in a copy of a challenge."""

import json
from datetime import UTC, datetime

import jsonschema_rs
import pytest
import yaml

from challenge.domain.definitions import copying
from challenge.domain.definitions.challenge_files import exporting, folders
from challenge.models import Challenge, Picture, Sponsor
from tests.site.challenges.test_challenge_files import NEW, YAML, bring, export, phase_with, send, unzipped
from tests.site.support.pictures import BLUE, opened, phone_photo, png, svg
from tests.site.support.world import MANAGE
from tests.support.files import write_folder

FRONT_PAGE = """\
description: "![A figure](img/Figure-1.png)"
banner: img/banner.png
pictures: [img/Figure-1.png]
people:
  - {name: A. Example, affiliation: "Lab: A", picture: img/Me.JPG}
  - {name: B. Example, role: Chair, url: "https://example.org/b"}
sponsors:
  - {name: Fund, picture: img/fund.svg}
prizes:
  - {name: First place, award: 5000}
contact_email: info@example.org
citation: |
  @misc{c,
    title = {The challenge}

  }
"""
FILES = {
    "img/banner.png": png(),
    "img/Figure-1.png": png(BLUE),
    "img/Me.JPG": phone_photo(),
    "img/fund.svg": svg(),
}
SHOWN = {
    "banner": "banner.png",
    "pictures": ["banner.png", "figure-1.png", "fund.svg", "me.jpg"],
    "people": [
        ("A. Example", "Lab: A", "", "", "me.jpg"),
        ("B. Example", "", "Chair", "https://example.org/b", None),
    ],
    "sponsors": [("Fund", "fund.svg")],
    "prizes": [("First place", "5000")],
    "texts": ("info@example.org", "@misc{c,\n  title = {The challenge}\n\n}"),
}


def shown(slug="c"):
    challenge = Challenge.objects.get(slug=slug)
    return {
        "banner": challenge.banner and challenge.banner.name,
        "pictures": [picture.name for picture in challenge.pictures.all()],
        "people": list(challenge.people.values_list("name", "affiliation", "role", "url", "picture__name")),
        "sponsors": list(challenge.sponsors.values_list("name", "picture__name")),
        "prizes": list(challenge.prizes.values_list("name", "award")),
        "texts": (challenge.contact_email, challenge.citation),
    }


@pytest.fixture
def root(world):
    admin = world.admin()
    bring(admin, YAML + FRONT_PAGE, FILES, url=NEW)
    return admin


def test_import_export_and_import_again_lose_nothing(root):
    assert shown() == SHOWN
    exported = export(root)
    files = unzipped(exported)
    assert (opened(files["pictures/me.jpg"]).size, files["pictures/fund.svg"]) == ((32, 64), svg())
    assert b"SECRET-OWNER" not in files["pictures/me.jpg"]
    assert b"citation: |-\n  @misc{c,\n" in files["challenge.yaml"]
    document = yaml.safe_load(files["challenge.yaml"]) | {"tasks": []}
    jsonschema_rs.validate(json.loads(files["challenge.schema.json"]), document)
    assert "Nothing to change" in send(root, exported)[1]
    assert "Nothing to change" in send(root, YAML + FRONT_PAGE, FILES)[1]

    Challenge.objects.all().delete()
    bring(root, exported, url=NEW)
    assert (shown(), export(root)) == (SHOWN, exported)


def test_file_without_the_keys_keeps_the_front_page(root):
    bring(root, YAML)
    assert shown() == SHOWN
    words = bring(root, YAML + "pictures: []\n")
    assert shown() == SHOWN | {"pictures": ["banner.png", "fund.svg", "me.jpg"]}
    assert "picture figure-1.png" in words


def test_preview_names_everything_that_empty_values_remove(root):
    empty = (
        'banner: ""\npictures: []\npeople: []\nsponsors: []\nprizes: []\ncontact_email: ""\ncitation: ""\n'
    )
    preview, words = send(root, YAML + FRONT_PAGE.splitlines(keepends=True)[0] + empty)
    assert shown() == SHOWN
    named = [
        *SHOWN["pictures"],
        "A. Example",
        "B. Example",
        "“Fund”",
        "First place",
        "info@example.org",
        "@misc",
    ]
    assert [name for name in named if name not in words] == []
    assert "used for the banner" in words
    assert "The picture figure-1.png is missing from the description." in words
    root.do(preview, "apply")
    assert shown() == dict.fromkeys(SHOWN, []) | {"banner": None, "texts": ("", "")}  # noqa: RUF024


def test_people_are_matched_by_name_and_put_in_the_files_order(root):
    people = "people: [{name: C. Example}, {name: B. Example, role: Co-chair}, {name: A. Example}]\n"
    words = bring(root, YAML + people + "banner: new/banner.png\n", {"new/banner.png": png(BLUE)})
    assert [person[::2] for person in shown()["people"]] == [
        ("C. Example", "", None),
        ("B. Example", "Co-chair", None),
        ("A. Example", "", None),
    ]
    assert all(
        each in words for each in ("role: Chair → Co-chair", "picture: me.jpg → null", "order of the people")
    )
    assert opened(root.browser.get("/challenges/c/pictures/banner.png").content).getpixel((0, 0)) == BLUE


@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        ("banner: gone.png", "line 11: banner: gone.png is not in what was sent"),
        ("banner: ../a.png", "line 11: banner: ../a.png is not inside"),
        ("pictures:\n- a.png\n- text.png", "line 13: pictures: text.png is not a PNG"),
        ("pictures: [a.png, b/A.png]", "line 11: Picture b/A.png: a.png has the same name on the site"),
        ("people:\n- name: A\n  picture: text.png", "line 13: picture: text.png is not a PNG"),
        ("sponsors:\n- {name: A, url: 'javascript:alert(1)'}", "line 12: Sponsor “A”: Enter a valid URL"),
        ("prizes:\n- name: A", "line 12: award is missing"),
        ("people: [A. Example]", "line 11: people: give keys with values"),
        ("contact_email: nobody", "line 11: contact_email: give one email address"),
    ],
)
def test_problem_is_reported_with_its_line(world, lines, problem):
    beside = {"a.png": png(), "b/A.png": png(BLUE), "text.png": b"Text."}
    assert problem in send(world.admin(), f"{YAML}{lines}\n", beside, url=NEW)[1]
    assert not Picture.objects.exists()


def test_preview_warns_of_a_picture_that_is_ground_truth(world):
    beside = {"truth/references.csv": b"id,value\na,8\n", "truth/mask.png": png()}
    _, words = send(world.admin(), phase_with("truth: truth") + "banner: truth/mask.png\n", beside, url=NEW)
    assert "The picture truth/mask.png is ground truth" in words


def test_edit_on_the_site_stops_an_earlier_preview(root):
    preview, _ = send(root, YAML + "sponsors: []\n")
    root.do(f"{MANAGE}front-page/sponsors/new/", name="Another fund")
    assert "has changed on the site" in root.attempt(preview, "apply")
    assert Sponsor.objects.count() == 2


def test_export_into_the_challenges_folder_keeps_the_original_photo(root, tmp_path):
    write_folder(tmp_path, FILES | {"challenge.yaml": (YAML + FRONT_PAGE).encode()})
    existing = folders.describe_existing(tmp_path, "c", with_truth=False)
    files = exporting.export(Challenge.objects.get(), by=None, with_truth=False, existing=existing)
    folders.save(files, tmp_path, may_replace=lambda path: path in existing.paths, fix="")
    assert (tmp_path / "img/Me.JPG").read_bytes() == FILES["img/Me.JPG"]
    assert "picture: img/Me.JPG" in (tmp_path / "challenge.yaml").read_text()
    assert not (tmp_path / "pictures").exists()


def test_copy_has_its_own_front_page_which_outlives_the_original(root):
    source = Challenge.objects.get()
    window = copying.Window(datetime(2040, 1, 1, tzinfo=UTC), None)
    windows = {source.tasks.get().phases.get().pk: window}
    copying.copy(source, slug="next", title="Next", windows=windows, with_truth=False, by=root.user)
    root.do(f"{MANAGE}details/", "delete")
    assert shown("next") == SHOWN
    assert root.browser.get("/challenges/next/pictures/banner.png").content == png()
