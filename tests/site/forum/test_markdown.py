"""What strangers write cannot run script, load anything, disguise a link or swell a page."""

import lxml.html
import pytest

from challenge.web.markdown import posts
from tests.site.forum.conftest import FORUM


def parsed(text):
    return lxml.html.fragment_fromstring(posts.render(text).html, create_parent=True)


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script> <img src=x onerror=alert(1)> <span class='badge open'>organizer</span>",
        "[a](javascript:alert(1)) [b](JaVaScRiPt&#58;alert(1)) <javascript:alert(1)>",
        "[a](data:text/html,x) ![b](data:image/png;base64,AAAA) [c](ssh://example.org) [d](//example.org)",
        "[a](https:example.org) [b](https:///example.org) [c](http://[x)",
        r"$\href{javascript:alert(1)}{x}$ $\style{position:fixed}{x}$ $\text{<script>alert(1)</script>}$",
    ],
)
def test_nothing_active_reaches_the_page(text):
    assert parsed(text).xpath("//script | //img | //@href | //@style | //@onerror | //span[@class]") == []


@pytest.mark.parametrize(
    ("text", "target", "shown"),
    [
        ("[the data](https://a.example/x)", "https://a.example/x", "the data (a.example)"),
        ("[https://b.example](https://a.example)", "https://a.example", "https://b.example (a.example)"),
        ("[b.example](https://b.example@a.example)", "https://b.example@a.example", "b.example (a.example)"),
        ("<https://a.example/x>", "https://a.example/x", "https://a.example/x"),
        ("[us](mailto:us@a.example)", "mailto:us@a.example", "us (us@a.example)"),
        ("[the rules](/challenges/c/#rules)", "/challenges/c/#rules", "the rules"),
        ("![plot](https://a.example/p.png)", "https://a.example/p.png", "Picture: plot (a.example)"),
        ("![](/challenges/c/tasks/t/kit/)", "/challenges/c/tasks/t/kit/", "Picture"),
        ("[![plot](/p.png)](https://a.example)", "https://a.example", "Picture: plot (a.example)"),
    ],
)
def test_a_link_says_where_it_leads_and_a_picture_is_a_link(text, target, shown):
    post = parsed(text)
    [link] = post.xpath("//a | //img")
    assert (link.get("href"), link.get("rel")) == (target, "nofollow ugc noopener noreferrer")
    assert post.text_content().strip() == shown


def test_formulas_tables_code_and_line_breaks_are_drawn():
    post = parsed("# Title\nOne\ntwo $x^2$ for $5 and $3\n\n|a|b|\n|-|-|\n|1|2|\n\n```\n<b>\n```")
    assert [len(post.xpath(f"//{tag}")) for tag in ("h1", "h3", "br", "msup", "td")] == [0, 1, 1, 1, 2]
    assert post.xpath("//pre")[0].text_content() == "<b>\n"


@pytest.mark.parametrize(
    "text",
    [
        ("|a" * 250 + "\n" + "|-" * 250 + "\n" + "x\n" * 250 + "\n") * 13,
        "> " + "|a" * 250 + "\n> " + "|-" * 250 + "\n" + "> x\n" * 250,
        "[a]: https://a.example/" + "x" * 9_000 + "\n\n" + "[a] " * 2_500,
    ],
    ids=["tables", "quoted table", "references"],
)
def test_a_text_that_would_swell_is_shown_as_typed(text):
    rendered = posts.render(text)
    assert (parsed(text).text_content(), len(rendered.problems)) == (text, 1)


def test_the_preview_is_what_the_post_will_be_and_a_title_stays_text(forum):
    text = r"**Bold** and $\frac{1}$"
    preview = forum.ann.browser.post(f"{FORUM}preview/", {"text": text}).json()
    assert "is shown as it was typed" in preview["problems"][0]
    topic = forum.ask(forum.ann, "<script>alert(1)</script>", text)
    assert preview["html"] in forum.bob.browser.get(topic.get_absolute_url()).text
    for url in (FORUM, topic.get_absolute_url()):
        assert "<script>alert" not in forum.bob.page(url)
