"""Find LaTeX formulas between dollar signs, and convert them to MathML, which browsers draw by themselves."""

import html
import re
import unicodedata
from functools import lru_cache
from xml.etree.ElementTree import Element, tostring

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.dollarmath.index import math_inline_dollar

MAX_CHARACTERS = 2_000

# The MathML that may reach a page. The converter also passes on links and styles, which are dropped.
TAGS = {
    *("math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mstyle", "mpadded", "mphantom", "menclose"),
    *("mfrac", "msqrt", "mroot", "msub", "msup", "msubsup", "munder", "mover", "munderover"),
    *("mtable", "mtr", "mtd"),
}
ATTRIBUTES = {
    *("display", "displaystyle", "scriptlevel", "mathvariant", "accent", "accentunder", "linethickness"),
    *("stretchy", "fence", "form", "largeop", "movablelimits", "minsize", "maxsize", "lspace", "rspace"),
    *("width", "columnalign", "notation"),
}

_ARGUMENT_COUNTS = dict.fromkeys(("mfrac", "mroot", "msub", "msup", "munder", "mover"), 2) | {
    "msubsup": 3,
    "munderover": 3,
}
# A few lines of macros can expand to more text than fits in memory.
_DEFINITION = re.compile(r"\\(def|newcommand|newenvironment)")
_UNICODE_STYLES = {"fraktur": "BLACK-LETTER"}
_find_inline_formula = math_inline_dollar(allow_space=False, allow_digits=False, allow_double=True)


class BadFormula(Exception):
    """A formula cannot be drawn. The message says why."""


def enable(parser: MarkdownIt) -> None:
    """Make a Markdown parser find `$inline$` and `$$displayed$$` formulas."""
    dollarmath_plugin(parser, allow_labels=False, allow_blank_lines=False)
    parser.inline.ruler.at("math_inline", _inline_formula)


@lru_cache(maxsize=1_024)
def to_mathml(latex: str, *, displayed: bool) -> str:
    """Convert a formula to MathML, or raise BadFormula. The result must still be sanitized."""
    if len(latex) > MAX_CHARACTERS:
        raise BadFormula(f"it is longer than {MAX_CHARACTERS:,} characters")
    if definition := _DEFINITION.search(latex):
        raise BadFormula(f"{definition[0]} is not supported")
    braces = re.sub(r"\\.", "", latex)
    if braces.count("{") != braces.count("}"):
        raise BadFormula("its braces do not match")
    latex = re.sub(r"(\\(?:begin|end))\{aligned\}", r"\1{align*}", latex)  # The converter knows only these.
    try:
        math = convert_to_element(latex, display="block" if displayed else "inline")
    except Exception:  # The converter's errors have no common base class.
        raise BadFormula("it is not valid LaTeX") from None
    for element in math.iter():
        _finish(element)
    return tostring(math, encoding="unicode", short_empty_elements=False)


def _inline_formula(state: StateInline, silent: bool) -> bool:
    """Parse the next formula, unless its dollar signs belong to prices or shell variables."""
    start = state.pos
    if not _find_inline_formula(state, True):
        return False
    end, state.pos = state.pos, start
    content = state.src[start:end].strip("$")
    # Scripts without spaces between words, such as Chinese, put a formula right beside a letter.
    touches_word = re.search("[A-Za-z]", state.src[start - 1 : start] + state.src[end : end + 1])
    if touches_word or end > state.posMax or not content or "`" in content or _is_price(content):
        return False
    return _find_inline_formula(state, silent)


def _is_price(content: str) -> bool:
    """Return whether the text between two dollar signs is a number and words, as in "$5,000, paid in US$"."""
    has_word = re.search(r"[^\W\d]{2}", content) is not None
    return content[0].isdigit() and has_word and set(content).isdisjoint("\\^_={")


def _finish(element: Element) -> None:
    """Check one element that the converter made, and put its text into the form that browsers draw."""
    if len(element) != _ARGUMENT_COUNTS.get(element.tag, len(element)):
        raise BadFormula("a fraction, root or index lacks an argument")
    text = element.text or ""
    if element.tag == "mi" and re.match(r"\\[A-Za-z]", text):
        raise BadFormula(f"the command {text} is not supported")
    element.text = html.unescape(text)
    if element.tag == "mo" and element.text in ("|", "\N{DOUBLE VERTICAL LINE}"):
        element.attrib |= {"lspace": "0", "rspace": "0"}  # Otherwise |A| is spaced like "a divides b".
    elif element.tag in ("mi", "mo") and re.fullmatch("[A-Za-z]{2,}", element.text):
        element.tag = "mo"  # The name of a function, such as log, needs a thin space beside it.
        element.attrib |= {"lspace": "0.17em", "rspace": "0.17em"}
    style = element.get("mathvariant", "normal")
    if style != "normal" and element.tag != "mtext":  # Chromium ignores this attribute.
        element.text = "".join(_styled(character, style) for character in element.text)


def _styled(character: str, style: str) -> str:
    """Return the Unicode character for a letter in a style such as bold or script, or else the letter."""
    plain = re.sub("LATIN |GREEK |LETTER ", "", unicodedata.name(character, ""))
    words = style.upper().replace("BOLD-", "BOLD ")
    # A few letters, such as the double-struck R, are older than the mathematical alphabets.
    for name in (f"MATHEMATICAL {words} {plain}", f"{_UNICODE_STYLES.get(style, words)} {plain}"):
        try:
            return unicodedata.lookup(name)
        except KeyError:
            continue
    return character
