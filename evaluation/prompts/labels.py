"""Extract facts, such as the number of polyps, from the captions of real endoscopy images, fixing known
typos.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from evaluation.intake import Bundle, read_table

Fact = tuple[str, str]  # Such as ("region", "upper-left").
POLYP: Fact = ("contains", "polyp")
REGIONS = (
    *("upper-left", "upper-center", "upper-right", "center-left", "center", "center-right"),
    *("lower-left", "lower-center", "lower-right"),
)
TYPE, SIZE = r"\bparis (?:0-)?(i+[a-z]{0,2})\b", r"(?:[<>] ?\d+|\d+ ?- ?\d+) ?mm"

_SPELLINGS = {"rigth": "right", "centre": "center", "oesoph": "esoph", "caecum": "cecum", "–": "-"}


def normalize(text: str) -> str:
    """Normalize an image's caption: lower case, single spaces, no final full stop, and standard spellings."""
    text = " ".join(text.casefold().split()).rstrip(".")
    for written, meant in _SPELLINGS.items():
        text = text.replace(written, meant)
    return text


def read_labels(truth: Bundle, name: str) -> dict[str, set[Fact]]:
    """Read a table of image captions, and return the facts that they state, such as the number of polyps.

    The result is keyed by each image's file name, in lower case and without its suffix.
    """
    by_image: dict[str, set[Fact]] = defaultdict(set)
    for _, row in read_table(truth, name, columns=("prompt", "filename|file|image")):
        by_image[stem(row["filename"])].update(extract_facts(row["prompt"]))
    return dict(by_image)


def stem(name: str) -> str:
    """Return an image's file name in lower case, without its folder and suffix."""
    return re.sub(r"\.[a-z]{3,4}$", "", re.split(r"[/\\]", name.casefold())[-1])


def extract_facts(sentence: str) -> Iterator[Fact]:
    """Yield the facts that an endoscopy image's caption states, such as the number of
    polyps or their region.
    """
    text = normalize(sentence)
    if match := re.search(r"with (no|\d+) (polyp|finding)s?$", text):
        yield f"{match[2]}s", match[1].replace("no", "0")
    if match := re.search(r"from a (\w+) procedure", text):
        yield "procedure", match[1]
    if match := re.search(r"(?<!not )containing (.+)", text):
        # Lists there have lost their spaces, as in "biopsy forcepsandtube".
        yield from (("contains", strip_article(each)) for each in re.split(",|and", match[1]))
    if match := re.search(r"abnormality located in the (.+)", text):
        yield from (("region", each) for each in re.split(", | and ", match[1]))
    if "polyp" in text:
        yield from types_and_sizes(text)


def strip_article(text: str) -> str:
    """Remove a leading "a", "an" or "the" from a phrase, such as "a polyp"."""
    return re.sub(r"^(an?|the) ", "", text.strip())


def types_and_sizes(text: str) -> Iterator[Fact]:
    """Yield the Paris types, and then the sizes, of the polyps that a text mentions."""
    yield from (("type", each) for each in re.findall(TYPE, text))
    yield from (("size", each.replace(" ", "")) for each in re.findall(SIZE, text))
