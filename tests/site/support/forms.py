"""Read a page's forms, and send one as a browser without JavaScript would."""

from dataclasses import dataclass
from urllib.parse import urljoin

import lxml.html


@dataclass
class Form:
    """One form, with one of its buttons."""

    page: str
    element: lxml.html.FormElement
    button: lxml.html.HtmlElement

    @property
    def label(self):
        return " ".join((self.button.text_content() or self.button.get("value", "")).split())

    @property
    def action(self):
        return urljoin(self.page, self.button.get("formaction") or self.element.get("action") or self.page)

    def values(self):
        found = {}
        for name, value in self.element.form_values():
            # A browser drops the line break that follows a textarea's opening tag.
            found.setdefault(name, []).append((value or "").removeprefix("\n"))
        if name := self.button.get("name"):
            found[name] = [self.button.get("value", "")]
        return found

    def send(self, client, typed):
        """A value of None unticks a box. Redirects are followed."""
        data = {name: value for name, value in (self.values() | typed).items() if value is not None}
        return client.post(
            self.action, data, headers={"Referer": f"http://testserver{self.page}"}, follow=True
        )


def address(response):
    query = response.request.get("QUERY_STRING")
    return response.request["PATH_INFO"] + (f"?{query}" if query else "")


def on(response):
    """Every form that posts, once for each of its buttons."""
    document = lxml.html.fromstring(response.text)
    for button in document.xpath("//button[not(@type='button')] | //input[@type='submit']"):
        owner = button.get("form")
        element = document.get_element_by_id(owner) if owner else next(button.iterancestors("form"), None)
        if element is not None and element.method == "POST":
            yield Form(address(response), element, button)


def with_button(response, label):
    found = [form for form in on(response) if form.label == label]
    assert found, f"{address(response)} has no button {label!r}, but {[form.label for form in on(response)]}"
    return found[0]


def words(response):
    """The text that the page shows."""
    [main] = lxml.html.fromstring(response.text).xpath("//main")
    return " ".join(" ".join(main.itertext()).split())


def errors(response):
    marked = "//*[contains(@class, 'errorlist') or contains(@class, 'error ') or contains(@class, ' error')]"
    return [element.text_content() for element in lxml.html.fromstring(response.text).xpath(marked)]
