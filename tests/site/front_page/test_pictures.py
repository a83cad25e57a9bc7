"""Uploading, showing and deleting a challenge's pictures, and editing its people, sponsors and prizes."""

from datetime import timedelta

import lxml.html
import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from challenge.domain.challenges import pictures
from challenge.domain.operations import cleaning
from challenge.domain.operations.integrity import verifying
from challenge.models import Challenge, Person, Picture, Prize, Sponsor, StoredFile
from tests.site.support import forms
from tests.site.support.backups import own_storage, stored_path  # noqa: F401
from tests.site.support.pictures import BLUE, RED, opened, phone_photo, png, svg
from tests.site.support.world import MANAGE

FRONT, PICTURES = f"{MANAGE}front-page/", f"{MANAGE}pictures/"


@pytest.fixture
def olga(world):
    return world.organizer(world.phase(None))


def upload(person, name, content, **fields):
    return person.attempt(PICTURES, "upload", file=SimpleUploadedFile(name, content), **fields)


def front_page():
    return lxml.html.fromstring(Client().get("/challenges/c/").text)


def colour_of(name):
    return opened(Client().get(f"/challenges/c/pictures/{name}").content).getpixel((0, 0))


def test_picture_is_sent_with_its_true_type_and_can_be_cached(olga):
    upload(olga, "Really a JPEG.png", phone_photo(size=(1_600, 800)))
    url = Picture.objects.get(name="really-a-jpeg.png").get_absolute_url()
    whole, card = Client().get(url), Client().get(f"{url}&size=card")
    assert (whole["Content-Type"], whole["X-Content-Type-Options"]) == ("image/jpeg", "nosniff")
    assert (opened(whole.content).size, opened(card.content).size) == ((800, 1_600), (400, 800))
    assert Client().get(f"{url}&size=card").content == card.content
    assert whole["Cache-Control"] == "private, max-age=86400"
    assert Client().get(url.partition("?")[0])["Cache-Control"] == "private, no-cache"
    assert Client().get(url, headers={"If-None-Match": whole["ETag"]}).status_code == 304
    assert Client().get("/challenges/c/pictures/no%00ne.png").status_code == 404

    Challenge.objects.update(published=False)
    assert Client().get(f"{url}&size=card").status_code == 404
    assert Client().get(url, headers={"If-None-Match": whole["ETag"]}).status_code == 404
    assert olga.browser.get(url).content == whole.content


def test_second_picture_of_a_name_gets_a_number_unless_it_replaces_the_first(olga):
    for colour in (RED, RED, BLUE, BLUE):
        upload(olga, "a.png", png(colour))
    assert [colour_of(picture.name) for picture in Picture.objects.all()] == [BLUE, RED]  # a-2.png, a.png
    upload(olga, "a.png", png((0, 9, 0)), replace="on")
    assert (colour_of("a.png"), Picture.objects.count()) == ((0, 9, 0), 2)


def test_refused_picture_stores_nothing_and_keeps_the_form(olga, monkeypatch):
    files = StoredFile.objects.count()
    bad = SimpleUploadedFile("me.heic", b"\0\0\0\x18ftypheic")
    answer = olga.press(f"{FRONT}people/new/", "Save", name="A. Example", file=bad)
    assert forms.errors(answer) == [
        "me.heic is not a PNG, JPEG, WebP, GIF or SVG picture. Save it in one of these formats."
    ]
    assert forms.with_button(answer, "Save").values()["name"] == ["A. Example"]
    assert (StoredFile.objects.count(), Person.objects.count()) == (files, 0)
    monkeypatch.setattr(pictures, "MAX_PICTURES", 1)
    assert upload(olga, "a.png", png()) is None
    assert "A challenge can have 1 pictures" in upload(olga, "b.png", png())


def test_banner_heads_the_page_and_previews_of_links(olga):
    olga.do(f"{MANAGE}pages/new/", title="Data", slug="data", text="Text.")
    Challenge.objects.update(summary='Find "it" <fast>.')
    olga.press(FRONT, "Save the banner", file=SimpleUploadedFile("Wide.png", png(size=(2_000, 500))))
    [banner] = front_page().xpath("//img[@class='banner']/@src")
    assert opened(Client().get(banner).content).size == (2_000, 500)

    def preview(url):
        page = lxml.html.fromstring(Client().get(url).text)
        return {meta.get("property"): meta.get("content") for meta in page.xpath("//meta[@property]")}

    tags = preview("/challenges/c/?invitation=SECRET")
    image = opened(Client().get(tags.pop("og:image").removeprefix("http://testserver")).content)
    assert (image.format, image.size) == ("JPEG", (1_200, 300))
    assert tags == {
        "og:type": "website",
        "og:site_name": "Medalist",
        "og:title": "The challenge",
        "og:url": "http://testserver/challenges/c/",
        "og:description": 'Find "it" <fast>.',
    }
    assert preview("/challenges/c/pages/data/")["og:title"] == "Data · The challenge"

    olga.press(FRONT, "Save the banner", file=SimpleUploadedFile("drawn.svg", svg()))
    assert "og:image" not in preview("/challenges/c/")
    olga.press(FRONT, "Save the banner", picture="")
    assert front_page().xpath("//img[@class='banner']") == []
    assert "banner: wide.png → drawn.svg" in olga.page(f"{MANAGE}audit/")


def test_people_sponsors_and_prizes_are_added_changed_moved_and_removed(olga):
    portrait = SimpleUploadedFile("me.jpg", phone_photo())
    olga.press(f"{FRONT}people/new/", "Save", name="<b>A. Example</b>", affiliation="Lab A", file=portrait)
    olga.press(
        f"{FRONT}people/new/", "Save", name="Dr. Bea von Example, PhD", role="Chair", url="example.org/b"
    )
    olga.press(f"{FRONT}sponsors/new/", "Save", name="Fund", file=SimpleUploadedFile("fund.svg", svg()))
    olga.press(f"{FRONT}prizes/new/", "Save", name="First place", award="$5,000")
    first = Person.objects.first()
    olga.press(f"{FRONT}people/{first.pk}/", "Save", affiliation="Lab B")
    olga.press(FRONT, "Move up")

    page = front_page()
    people = [" ".join(each.text_content().split()) for each in page.xpath("//ul[@class='people']/li")]
    assert people == ["BE Dr. Bea von Example, PhD Chair", "<b>A. Example</b> Lab B"]
    assert page.xpath("//ul[@class='people']//a/@href") == ["https://example.org/b"]
    sources = page.xpath("//section[@id='organizers' or @id='sponsors']//img/@src")
    assert [Client().get(source)["Content-Type"] for source in sources] == ["image/jpeg", "image/svg+xml"]
    assert page.xpath("//dl[@class='prizes']//text()[normalize-space()]") == ["First place", "$5,000"]
    log = olga.page(f"{MANAGE}audit/")
    assert all(words in log for words in ("affiliation: Lab A → Lab B", "place: 2 → 1", "award: $5,000"))

    olga.press(f"{FRONT}prizes/{Prize.objects.get().pk}/", "Remove this prize")
    assert front_page().xpath("//*[@id='prizes']") == []


@pytest.mark.parametrize("url", ["javascript:alert(1)", "ftp://example.org/", "data:text/html,a"])
def test_link_must_be_a_web_address(olga, url):
    assert "Enter a valid URL" in olga.attempt(f"{FRONT}sponsors/new/", name="Fund", url=url)
    assert not Sponsor.objects.exists()


def test_another_challenges_picture_cannot_be_used_or_deleted(world, olga):
    other = world.phase(None, challenge="other").challenge
    foreign = pictures.add(other, pictures.store(SimpleUploadedFile("a.png", png())), by=None)
    olga.attempt(f"{FRONT}sponsors/new/", name="Fund", picture=foreign.pk)
    assert not Sponsor.objects.exclude(picture=None).exists()
    upload(olga, "own.png", png(BLUE))
    assert "Select a valid choice" in olga.attempt(FRONT, "banner", picture=foreign.pk)
    assert "no longer exists" in olga.attempt(PICTURES, "remove", id=foreign.pk)
    assert Client().get("/challenges/c/pictures/a.png").status_code == 404


def test_pictures_page_says_what_is_used_and_what_is_missing(olga):
    upload(olga, "a.png", png())
    upload(olga, "b.png", png())
    Challenge.objects.update(description="![](../pictures/A.png) `![](b.png)`", rules="![](gone.png)")
    words = forms.words(olga.browser.get(PICTURES))
    assert "The picture gone.png is missing from the rules." in words
    assert words.index("a.png") < words.index("Used for the description.") < words.index("Not used.")


def test_cleaning_keeps_a_pictures_file_until_its_challenge_is_deleted(olga):
    olga.press(FRONT, "Save the banner", file=SimpleUploadedFile("a.png", png()))
    picture = Picture.objects.select_related("file").get()

    def is_stored_after_cleaning():
        for _ in range(2):
            cleaning.clean(grace=timedelta(seconds=-5))
        return default_storage.exists(picture.file.storage_name)

    assert is_stored_after_cleaning()
    olga.do(f"{MANAGE}details/", "delete")
    assert not is_stored_after_cleaning()


@pytest.mark.commits
def test_verify_names_the_picture_whose_file_is_damaged(olga):
    upload(olga, "a.png", png())
    picture = Picture.objects.get()
    assert verifying.verify().faults == []
    stored_path(picture.file_id).write_bytes(png(BLUE))
    [fault] = verifying.verify().faults
    assert f"the file of picture {picture.pk}" in fault.message
