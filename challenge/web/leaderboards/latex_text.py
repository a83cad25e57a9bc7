"""Escape any text so that pdfLaTeX, XeLaTeX and LuaLaTeX all compile it with their default fonts."""

import re
import unicodedata

from anyascii import anyascii

from evaluation.intake.errors import printable

NON_LATIN = r"\nonlatin"
NON_LATIN_DEFINITION = (
    r"% Default fonts lack other scripts, so \nonlatin{original}{Latin} prints its second argument.",
    r"% Check that spelling: it is automatic. To print the original, use XeLaTeX or LuaLaTeX with fontspec,",
    r"% and name a font that has it, as in \newfontfamily\nonlatinfont{Noto Serif CJK SC}.",
    r"\providecommand{\nonlatin}[2]{\ifdefined\nonlatinfont{\nonlatinfont#1}\else#2\fi}",
)

_ESCAPES = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\textquotedbl{}",
    "`": r"\textasciigrave{}",
    "-": "-{}",
    "–": "--",
}
# Latin-1 and Latin Extended-A, less the letters that the T1 encoding or Latin Modern lacks.
_IN_DEFAULT_FONTS = {*map(chr, range(0x20, 0x180)), *"ȘșȚț–—\u2018\u2019“”„…•†‡‰€™"} - {*"ĦħĲĳĸĿŀŉŦŧſ"}
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi "
    "chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_MATH = {
    **dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True)),
    **{"≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "∞": "infty", "∇": "nabla"},
    **{"→": "rightarrow", "←": "leftarrow", "↑": "uparrow", "↓": "downarrow"},
}
_MINUS = "\N{MINUS SIGN}"
_JOINERS = "\u200c\u200d"  # They are invisible, but part of Persian and Indic spelling.
_OTHER_SCRIPT = re.compile(f"([^{re.escape(''.join(sorted({*_IN_DEFAULT_FONTS, _MINUS})))}]+)")
# A font would merge these, as `--` into a dash. In LuaLaTeX, a kern between them stops that, but not `{}`.
_MERGED_PAIRS = (
    ("-–", "-–"),
    ("'\u2019", "'\u2019"),
    ("!?`\u2018", "`\u2018"),
    (",", ","),
    ("<", "<"),
    (">", ">"),
)
_LIGATURE = re.compile("|".join(f"(?<=[{first}])(?=[{second}])" for first, second in _MERGED_PAIRS))


def escape(words: str) -> str:
    """Return LaTeX source that prints a text literally. Other scripts are spelled in Latin letters."""
    cleaned = "".join(c if c in _JOINERS else printable(c) for c in unicodedata.normalize("NFC", words))
    cleaned = cleaned.replace("\N{REPLACEMENT CHARACTER}", "?")  # LuaLaTeX stops at it.
    parts = _OTHER_SCRIPT.split(cleaned)  # Latin text and other scripts alternate.
    return "".join(_other_script(part) if index % 2 else _latin(part) for index, part in enumerate(parts))


def _latin(words: str) -> str:
    escapes = str.maketrans(_ESCAPES | {_MINUS: r"\ensuremath{-}"})
    return r"\kern0pt{}".join(part.translate(escapes) for part in _LIGATURE.split(words))


def _other_script(word: str) -> str:
    if all(character in _MATH for character in word):
        return r"\ensuremath{" + "".join(f"\\{_MATH[character]}" for character in word) + "}"
    is_invisible = all(unicodedata.category(character) in ("Mn", "Cf") for character in word)
    spelling = anyascii(word) or ("" if is_invisible else "?")
    return f"{NON_LATIN}{{{word}}}{{{_latin(spelling)}}}"
