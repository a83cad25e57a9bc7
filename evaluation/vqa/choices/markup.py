"""Remove the Markdown, LaTeX, HTML and emoji that language models put around their choice."""

import re

from evaluation.vqa.normalizing import fold_unicode

_BOXED = re.compile(r"\\boxed\s*")
_STRUCK_OUT = re.compile(r"~~[^~\n]{1,200}+~~")
_MARKUP = re.compile(r"\\(?:text|mathrm)\w*|\\[()\[\]]|</?(?:[abipsu]|br|em|strong)>|[*`$#{}\u200b\ufe0f]")
_TYPED = str.maketrans("_\u3002\u2018\u2019“”", " .''\"\"")
_CROSS = re.compile("[❌❎✗✘✖🚫]")
_TICK_OR_BULLET = re.compile("[✅✔✓☑🟢👉➡➔➜➤▶►•◦▪●‣]")
# Before a number, these are a sign or a comparison. A plus is always a sign, as in `+ margin`.
_LIST_OR_QUOTE_MARK = re.compile(r"(?:^|(?<=:)) ?(?:(?:>{1,4}|[-–—→⇒]|[-=]>) ){1,4}(?=[^\d.>+-])", re.M)
# All that is left of an answer that was cut off after its heading.
_EMPTY_HEADING = re.compile(
    r"(?:(?<=[.!\n])|(?<=[.!\n] ))(?:(?:so|thus|therefore|hence),? )?(?:the |my )?"
    r"(?:final |correct )?(?:answer|conclusion)(?: is)?[ :\n]*\Z",
    re.IGNORECASE,
)
_MAX_HEADING_LENGTH = 80


def plain_text(text: str, *, has_quotes: bool = True) -> str:
    """Strip the markup from a model's answer, and return its words with single spaces and its line breaks.

    Without `has_quotes`, a `>` at the start of a line is a comparison and stays.
    """
    text = _BOXED.sub(" answer: ", fold_unicode(text))
    text = _MARKUP.sub("", _STRUCK_OUT.sub(" ", text)).translate(_TYPED)
    text = _TICK_OR_BULLET.sub(" ", _CROSS.sub(" wrong ", text))
    text = re.sub(r"[^\S\n]+", " ", re.sub(r"\s{20,}", "\n", text))
    text = _LIST_OR_QUOTE_MARK.sub(lambda mark: " " if has_quotes or ">" not in mark[0] else mark[0], text)
    text = text.replace("\n ", "\n").strip()
    heading = _EMPTY_HEADING.search(text, max(0, len(text) - _MAX_HEADING_LENGTH))
    return text[: heading.start()].rstrip() if heading else text
