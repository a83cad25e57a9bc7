"""Formulas, pictures and the preview in a challenge's Markdown texts."""

import lxml.html
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from markdown_it import MarkdownIt

from challenge.domain.challenges import pictures
from challenge.models import Challenge
from challenge.web.markdown import rendering
from tests.site.support import forms
from tests.site.support.pictures import png
from tests.site.support.world import MANAGE, Person

JSON = {"Accept": "application/json"}


@pytest.fixture
def challenge():
    return Challenge.objects.create(slug="c", title="The challenge", published=True)


def rendered(text, challenge):
    result = rendering.render(text, challenge)
    return lxml.html.fragment_fromstring(str(result.html), "div"), result.problems


def test_formulas_become_mathml(challenge):
    page, problems = rendered(
        "Let $a<b_i$ hold.\n\n$$\n\\frac{2|A|}{\\mathbb R}\n$$\n\n即$\\mathbf{xy}$与", challenge
    )
    inline, displayed, bold = page.xpath("//math")
    assert [each.get("display") for each in (inline, displayed)] == ["inline", "block"]
    assert (inline.text_content(), inline.xpath(".//msub/*/text()")) == ("a<bi", ["b", "i"])
    assert [each.text_content() for each in displayed.xpath(".//mfrac/*")] == [
        "2|A|",
        "\N{DOUBLE-STRUCK CAPITAL R}",
    ]
    assert bold.text_content() == "\N{MATHEMATICAL BOLD SMALL X}\N{MATHEMATICAL BOLD SMALL Y}"
    assert problems == []


@pytest.mark.parametrize("text", ["$2x$", "$95\\%$", "$1 - p$", "($n$)", "a $$x$$ b", "| a |\n|-|\n| $x$ |"])
def test_short_formulas_are_found(challenge, text):
    assert len(rendered(text, challenge)[0].xpath("//math")) == 1


def test_aligned_equations_become_rows(challenge):
    page, _ = rendered(r"$$\begin{aligned} a &= b \\ c &= d \end{aligned}$$", challenge)
    assert [row.text_content() for row in page.xpath("//mtr")] == ["a=b", "c=d"]


@pytest.mark.parametrize(
    "text",
    [
        "Win $5,000 and $3,000.",
        "$5,000/$3,000/$1,000",
        "**$5k**–**$10k**",
        "5,000$ and 3,000$",
        "US$5,000 (about CA$ 6,800)",
        "$5,000, paid in US$.",
        "$5,000 (in $)",
        "Set $HOME/$USER, or pay $5 for `$PATH`.",
        "`$x$`, and \\$x\\$",
        "```\n$$\nx\n$$\n```",
        "$$\n\nNo end.",
    ],
)
def test_prices_and_shell_variables_stay_text(challenge, text):
    result = rendering.render(text, challenge)
    assert (result.html, result.problems) == (MarkdownIt("commonmark").render(text), [])


@pytest.mark.parametrize(
    ("latex", "cause"),
    [
        (r"\frac{1}", "lacks an argument"),
        (r"\frac{1}{2", "braces do not match"),
        (r"\left(x", "not valid LaTeX"),
        (r"\dice x", r"\dice is not supported"),
        (r"\def\a{x}\a", r"\def is not supported"),
        ("{" * 999 + "x" + "}" * 999, "not valid LaTeX"),
        ("x" * 2_001, "longer than 2,000"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_formula_is_shown_as_typed_and_reported(challenge, latex, cause):
    page, [problem] = rendered(f"Before ${latex}$ after $y$.", challenge)
    assert page.text_content().strip() == f"Before ${latex}$ after y."
    assert cause in problem


def test_text_has_a_limit_on_formulas(challenge):
    page, problems = rendered(("$" + "x" * 98 + "$ ") * 202, challenge)
    assert (len(page.xpath("//math")), len(page.xpath("//code")), len(problems)) == (200, 2, 1)


def test_nothing_in_a_text_becomes_script_or_style(challenge):
    page, _ = rendered(
        r"""
<script>alert(1)</script> <img src=x onerror=alert(1)> [a](javascript:alert(1)) ![a](javascript:alert(1))
![" onerror="alert(1)](//example.org/"onerror="alert(1)) ![<script>](<gone" onload="a.png>)
$\text{</math><script>alert(1)</script>}$ $\href{javascript:alert(1)}{x}$ $\style{color:red}{x}$
$\class{hero}{x}$ $\text{&lt;img src=x onerror=alert(1)&gt;}$ $\foo <img src=x onerror=alert(1)>$
$\hspace{1" onclick="alert(1)}$
""",
        challenge,
    )
    assert page.xpath("//script | //img | //style | //@style | //@*[starts-with(name(), 'on')]") == []
    assert page.xpath("//@href") == ["//example.org/%22onerror=%22alert(1)"]
    assert set(page.xpath("//@class")) == {"not-shown"}


def test_a_tag_in_a_links_title_is_not_made_scrollable(challenge):
    # Tables are wrapped by replacing text, which is safe only while the sanitizer escapes < in attributes.
    page, _ = rendered('[a](/b "<table><form>")', challenge)
    assert [(each.tag, each.get("title")) for each in page.iterdescendants()] == [
        ("p", None),
        ("a", "<table><form>"),
    ]


def test_uploaded_picture_is_found_by_its_files_name(challenge):
    picture = pictures.add(challenge, pictures.store(SimpleUploadedFile("Fig 1.png", png())), by=None)
    page, problems = rendered(
        "![A](pictures/fig-1.png) ![B](<../img/Fig 1.PNG>) ![C](/static/icon.svg)", challenge
    )
    assert page.xpath("//img/@src") == [picture.get_absolute_url()] * 2 + ["/static/icon.svg"]
    assert (page.xpath("//img/@alt"), problems) == (["A", "B", "C"], [])


def test_picture_that_cannot_be_shown_is_marked_and_reported(challenge):
    page, problems = rendered(
        "![Scan](https://example.org/a.png) ![](gone.png) ![Dot](data:image/png;base64,AA==) "
        "[![DOI](https://example.net/badge.svg)](https://example.com/)",
        challenge,
    )
    assert (
        page.text_content().strip()
        == "Picture: Scan (on example.org) Missing picture: gone.png Picture: Dot DOI"
    )
    assert page.xpath("//@href | //img") == ["https://example.org/a.png", "https://example.com/"]
    causes = (
        "on example.org is shown only as a link",
        "no picture gone.png",
        "Upload it as a file",
        "example.net",
    )
    assert all(cause in problem for cause, problem in zip(causes, problems, strict=True))


def test_editor_previews_and_uploads_for_organizers_only(challenge):
    olga, ann = Person("olga"), Person("ann")
    challenge.organizers.add(olga.user)

    def post(person, action, **fields):
        return person.browser.post(f"{MANAGE}markdown/{action}/", fields, headers=JSON)

    uploaded = post(olga, "picture", file=SimpleUploadedFile("My figure.png", png()))
    assert uploaded.json() == {"path": "pictures/my-figure.png"}
    text = "![A](pictures/my-figure.png) $x^2$ $x^$"
    preview = post(olga, "preview", text=text).json()
    assert len(preview["problems"]) == 1
    assert (
        "is not a PNG" in post(olga, "picture", file=SimpleUploadedFile("a.png", b"text")).json()["message"]
    )
    assert post(olga, "picture").status_code == 400
    assert [post(ann, action, text=text).status_code for action in ("preview", "picture")] == [403, 403]

    saved = olga.press(f"{MANAGE}details/", "Save", description=text)
    assert preview["problems"][0] in forms.words(saved)
    assert preview["html"] in Client().get("/challenges/c/").text


def test_every_markdown_field_has_the_editor_and_every_text_shows_formulas(world):
    phase = world.phase(None)
    olga = world.organizer(phase)
    for path, button, typed, shown_at in (
        ("details/", "Save", {"description": "$a$", "rules": "$b$"}, ""),
        ("pages/new/", "Save", {"text": "$c$", "title": "Data", "slug": "data"}, "pages/data/"),
        ("announcements/", "Announce", {"text": "$d$", "title": "News"}, ""),
        (f"tasks/{phase.task_id}/", "Save", {"description": "$e$"}, "tasks/gap/"),
    ):
        texts = {name: text.strip("$") for name, text in typed.items() if "$" in text}
        editing = lxml.html.fromstring(olga.page(MANAGE + path))
        assert editing.xpath("//textarea[@data-markdown]/@name") == list(texts)
        assert editing.xpath("//template[@id='markdown-editor']")
        olga.press(MANAGE + path, button, **typed)
        shown = lxml.html.fromstring(olga.page(f"/challenges/c/{shown_at}")).xpath("//math//mi/text()")
        assert set(texts.values()) <= set(shown), path
