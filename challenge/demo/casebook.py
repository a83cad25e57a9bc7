"""Generate reports and questions about imaginary patients, and simulated teams' submissions for them."""

import json
import random
from dataclasses import dataclass, replace
from typing import NamedTuple, TypedDict


class _OrganFacts(NamedTuple):
    """The phrases that generated radiology reports use for one organ, when it is healthy and when it has a
    lesion.
    """

    normal: str
    lesion: str
    appearance: str
    risk: str
    advice: str


class _Question(TypedDict):
    question: str
    options: dict[str, str]
    answer: str
    type: str


SCANS = [f"generated_{number:04}" for number in range(1, 25)]
_SIDES = ("right", "left")
_ORGANS_BY_REGION = {
    "chest": {
        "lung": _OrganFacts("Both lungs are clear.", "nodule", "solid", "intermediate", "CT in three months"),
        "pleura": _OrganFacts("There is no pleural effusion.", "plaque", "calcified", "low", "no follow-up"),
    },
    "abdomen": {
        "liver lobe": _OrganFacts(
            "The liver is normal in size and contour.", "haemangioma", "enhancing", "low", "MRI"
        ),
        "kidney": _OrganFacts(
            "Both kidneys enhance evenly.", "cyst", "fluid-filled", "negligible", "no follow-up"
        ),
        "adrenal gland": _OrganFacts(
            "The adrenal glands are slender.", "adenoma", "fatty", "low", "hormone tests"
        ),
    },
    "pelvis": {
        "bladder wall": _OrganFacts("The bladder wall is thin.", "tumour", "enhancing", "high", "cystoscopy"),
        "iliac bone": _OrganFacts(
            "The pelvic bones are intact.", "bone island", "calcified", "negligible", "no follow-up"
        ),
    },
}
_ORGAN_FACTS = {organ: facts for organs in _ORGANS_BY_REGION.values() for organ, facts in organs.items()}
_RISKS = ("negligible", "low", "intermediate", "high")


@dataclass(frozen=True)
class Lesion:
    organ: str
    side: str
    millimetres: int

    @property
    def place(self) -> str:
        return f"{self.side} {self.organ}"


def _lesions(scan: str) -> dict[str, Lesion]:
    rng = random.Random(scan)
    organs = rng.sample(sorted(_ORGAN_FACTS), 3)
    return {organ: Lesion(organ, rng.choice(_SIDES), rng.randrange(6, 30)) for organ in organs}


def _report(lesions: dict[str, Lesion]) -> dict[str, object]:
    findings, impression = {}, {}
    for region, organs in _ORGANS_BY_REGION.items():
        sentences, summary = [], []
        for organ, facts in organs.items():
            if lesion := lesions.get(organ):
                sentences.append(
                    f"The {lesion.place} has one {facts.appearance} {facts.lesion} of {lesion.millimetres} "
                    "mm."
                )
                summary.append(f"{facts.lesion.capitalize()} of the {lesion.place}.")
            else:
                sentences.append(facts.normal)
        findings[region] = " ".join(sentences)
        impression[region] = summary or ["No abnormality."]
    return {"findings": findings, "impression": impression}


def _questions(scan: str) -> list[_Question]:
    rng = random.Random(f"questions {scan}")
    lesion = next(iter(_lesions(scan).values()))
    _, name, appearance, risk, advice = _ORGAN_FACTS[lesion.organ]
    all_names = sorted({facts.lesion for facts in _ORGAN_FACTS.values()})
    all_appearances = sorted({facts.appearance for facts in _ORGAN_FACTS.values()})
    all_advice = sorted({facts.advice for facts in _ORGAN_FACTS.values()})

    # Each scope has a question, its right answer, and a pool from which the wrong options are drawn.
    by_scope = {
        "quantitative_assessment": (
            f"How large is the {name}?",
            f"{lesion.millimetres} mm",
            [f"{size} mm" for size in range(3, 60, 7)],
        ),
        "anatomical_identification": (
            f"Where is the {name}?",
            lesion.place,
            [f"{side} {organ}" for side in _SIDES for organ in _ORGAN_FACTS],
        ),
        "attribute_recognition": (f"How does the {name} look?", appearance, all_appearances),
        "risk_evaluation": (f"What is the risk of the lesion in the {lesion.place}?", risk, list(_RISKS)),
        "disease_analysis": (f"What is the lesion in the {lesion.place}?", name, all_names),
        "therapeutic_suggestion": (f"What should follow for the {name}?", advice, all_advice),
    }
    questions: list[_Question] = []
    for scope, (question, right, pool) in by_scope.items():
        texts = rng.sample([right, *rng.sample([item for item in pool if item != right], 3)], 4)
        options = dict(zip("ABCD", texts, strict=True))
        questions.append(
            {"question": question, "options": options, "answer": "ABCD"[texts.index(right)], "type": scope}
        )
    return questions


def ground_truth() -> bytes:
    """Return generated radiology reports and questions with answers, as one JSON file in the AMOS-MM data
    set's layout.
    """
    entries = [
        {
            "image": f"./imagesVa/{scan}.nii.gz",
            "labels": {"report": _report(_lesions(scan)), "qa": _questions(scan)},
        }
        for scan in SCANS
    ]
    return json.dumps({"validation": entries}, indent=1).encode()


def reports_submission(ability: float, seed: int) -> bytes:
    """Return a simulated team's reports as JSON.

    `ability` is the probability that the team finds a lesion, and that it gets each detail of the lesion
    right.
    """
    rng = random.Random(seed)

    def as_reported(lesion: Lesion) -> Lesion:
        side = lesion.side if rng.random() < ability else rng.choice(_SIDES)
        error_mm = 4 if rng.random() > ability else 0
        return replace(lesion, side=side, millimetres=lesion.millimetres + error_mm)

    reports = {
        f"{scan}.nii.gz": _report(
            {organ: as_reported(item) for organ, item in _lesions(scan).items() if rng.random() < ability}
        )
        for scan in SCANS
    }
    return json.dumps(reports, indent=1).encode()


def answers_submission(ability: float, seed: int) -> bytes:
    """Return a simulated team's answers as JSON.

    The team knows each answer with probability `ability`, and otherwise guesses.
    """
    rng = random.Random(seed)
    rows = []
    for scan in SCANS:
        for number, question in enumerate(_questions(scan), 1):
            guess = rng.choice([*"ABCD" * 3, "B or C"])
            answer = question["answer"] if rng.random() < ability else guess
            rows.append({"id": f"{scan}-q{number}", "answer": f"The answer is {answer}."})
    return json.dumps(rows, indent=1).encode()
