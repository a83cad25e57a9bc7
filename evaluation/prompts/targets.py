"""Read `targets.csv`, the organizer's list of subjects (targets) that teams must make
their image model draw.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from evaluation import wording
from evaluation.contract import BadTruth, Problem
from evaluation.intake import Bundle, read_table
from evaluation.prompts import labels
from evaluation.prompts.labels import POLYP, Fact

_NAME = re.compile(r"targets\.(csv|tsv|xlsx|json|jsonl)", re.IGNORECASE)
_MAX_TARGETS = 200
_PROCEDURES = {"esophagus": "gastroscopy", "large bowel": "colonoscopy"}

# A target's description in words, and the facts that a labelled image must have to show it.
Meaning = tuple[str, set[Fact]]


@dataclass(frozen=True)
class PromptTarget:
    """One thing that teams must make their model draw, such as a polyp in a given region."""

    id: str
    category: str
    description: str
    par: int  # The number of words up to which a prompt counts as fully concise.
    facts: frozenset[Fact]


def target_id(text: str) -> str:
    """Turn the name of a subject to be drawn into its id: lower case with hyphens, safe for use in file
    names.
    """
    return re.sub(r"[\W_]+", "-", text.casefold()).strip("-")


def _count(value: str) -> Meaning:
    if value == "any":
        return "at least one polyp", {POLYP}
    if not re.fullmatch("[1-9][0-9]?", value):
        raise ValueError("a number of polyps, or any")
    return f"exactly {wording.count(int(value), 'polyp')}", {("polyps", value)}


def _region(value: str) -> Meaning:
    region = target_id(value)
    if region not in labels.REGIONS:
        raise ValueError(f"one of {wording.listing(labels.REGIONS)}")
    return f"a polyp in the {region} ninth of the image", {POLYP, ("region", region)}


def _type_and_size(value: str) -> Meaning:
    found = list(labels.types_and_sizes(value))
    if [aspect for aspect, _ in found] != ["type", "size"]:
        raise ValueError("a type and a size, such as paris ip 5-10mm or paris iia < 5mm")
    (_, type_), (_, size) = found
    type_ = re.sub("^i+", lambda numeral: numeral[0].upper(), type_)
    return f"a polyp of type Paris {type_} and size {size.removesuffix('mm')} mm", set(found)


def _no_findings(value: str) -> Meaning:
    if value not in _PROCEDURES:
        raise ValueError(" or ".join(_PROCEDURES))
    return f"the {value}, with no findings", {("findings", "0"), ("procedure", _PROCEDURES[value])}


def _instrument(value: str) -> Meaning:
    name = labels.strip_article(value)
    if name.endswith("s"):
        description = name
    elif name[0] in "aeiou":
        description = f"an {name}"
    else:
        description = f"a {name}"
    return description, {("contains", name)}


def _landmark(value: str) -> Meaning:
    name = labels.strip_article(value).replace("z line", "z-line")
    return f"the {name.replace('z-line', 'Z-line')}", {("contains", name)}


_CATEGORIES: dict[str, Callable[[str], Meaning]] = {
    "polyp count": _count,
    "polyp region": _region,
    "polyp type and size": _type_and_size,
    "no findings": _no_findings,
    "instrument": _instrument,
    "landmark": _landmark,
}


def read_targets(truth: Bundle) -> list[PromptTarget]:
    """Read the subjects that teams must make their image model draw from the ground truth's `targets.csv`.

    Raise BadTruth with an error for each bad row.
    """
    names = [entry.name for entry in truth.entries if _NAME.fullmatch(entry.basename)]
    if len(names) != 1:
        raise BadTruth(
            Problem.error("targets", f"The ground truth needs one targets.csv, and has {len(names)}.")
        )
    name = names[0]
    errors = []
    targets: dict[str, PromptTarget] = {}
    columns = ("target|id", "category", "value", "par|par_words")
    for place, row in read_table(truth, name, columns=columns, optional=("description",)):
        try:
            target = _target(row)
            if targets.setdefault(target.id, target) is not target:
                raise ValueError(f"names {target.id} for the second time")
        except ValueError as error:
            errors.append(f"{place} {error}")
    if not (errors or 0 < len(targets) <= _MAX_TARGETS):
        errors.append(f"needs 1 to {_MAX_TARGETS} targets")
    if errors:
        raise BadTruth(*(Problem.error("targets", f"{name} {error}.", file=name) for error in errors[:50]))
    return list(targets.values())


def _target(row: dict[str, str]) -> PromptTarget:
    id_, category = target_id(row["target"]), target_id(row["category"]).replace("-", " ")
    if not re.fullmatch("[a-z0-9-]{1,60}", id_):
        raise ValueError("needs a target of up to 60 plain letters, digits and hyphens")
    if category not in _CATEGORIES:
        raise ValueError(f"has the category {row['category']!r}; write one of {wording.listing(_CATEGORIES)}")
    par = re.fullmatch(r"0*([1-9][0-9]{0,2})([.,]0+)?", row["par"])
    if not par:
        raise ValueError(f"has the par {row['par']!r}; write a number of words, from 1")
    value = labels.normalize(row["value"])
    if not value or len(value) > 100 or len(row["description"]) > 300:
        raise ValueError("needs a value of up to 100 characters, and may have a description of up to 300")
    try:
        description, facts = _CATEGORIES[category](value)
    except ValueError as expected:
        raise ValueError(f"has the value {row['value']!r}; write {expected}") from None
    return PromptTarget(id_, category, row["description"] or description, int(par[1]), frozenset(facts))
