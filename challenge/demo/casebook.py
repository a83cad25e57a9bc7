"""Generated reports and questions about imaginary patients, and runs of simulated teams."""

import json
import random
from dataclasses import dataclass, replace
from typing import Any

SCANS = [f"generated_{number:04}" for number in range(1, 25)]
_SIDES = ("right", "left")
# For each region and organ: what is said if it is normal, the lesion, its look, its risk, and what to do.
_ORGANS = {
    "chest": {
        "lung": ("Both lungs are clear.", "nodule", "solid", "intermediate", "CT in three months"),
        "pleura": ("There is no pleural effusion.", "plaque", "calcified", "low", "no follow-up"),
    },
    "abdomen": {
        "liver lobe": ("The liver is normal in size and contour.", "haemangioma", "enhancing", "low", "MRI"),
        "kidney": ("Both kidneys enhance evenly.", "cyst", "fluid-filled", "negligible", "no follow-up"),
        "adrenal gland": ("The adrenal glands are slender.", "adenoma", "fatty", "low", "hormone tests"),
    },
    "pelvis": {
        "bladder wall": ("The bladder wall is thin.", "tumour", "enhancing", "high", "cystoscopy"),
        "iliac bone": (
            "The pelvic bones are intact.",
            "bone island",
            "calcified",
            "negligible",
            "no follow-up",
        ),
    },
}
_ALL = {organ: facts for organs in _ORGANS.values() for organ, facts in organs.items()}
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
    chance = random.Random(scan)
    organs = chance.sample(sorted(_ALL), 3)
    return {organ: Lesion(organ, chance.choice(_SIDES), chance.randrange(6, 30)) for organ in organs}


def _report(lesions: dict[str, Lesion]) -> dict[str, Any]:
    report: dict[str, Any] = {"findings": {}, "impression": {}}
    for region, organs in _ORGANS.items():
        sentences, summary = [], []
        for organ, (normal, name, look, _, _) in organs.items():
            if lesion := lesions.get(organ):
                sentences.append(f"The {lesion.place} has one {look} {name} of {lesion.millimetres} mm.")
                summary.append(f"{name.capitalize()} of the {lesion.place}.")
            else:
                sentences.append(normal)
        report["findings"][region] = " ".join(sentences)
        report["impression"][region] = summary or ["No abnormality."]
    return report


def _questions(scan: str) -> list[dict[str, Any]]:
    chance = random.Random(f"questions {scan}")
    lesion = next(iter(_lesions(scan).values()))
    _, name, look, risk, advice = _ALL[lesion.organ]

    def column(index: int) -> list[str]:
        return sorted({facts[index] for facts in _ALL.values()})

    asked = {
        "quantitative_assessment": (
            f"How large is the {name}?",
            f"{lesion.millimetres} mm",
            [f"{size} mm" for size in range(3, 60, 7)],
        ),
        "anatomical_identification": (
            f"Where is the {name}?",
            lesion.place,
            [f"{side} {organ}" for side in _SIDES for organ in _ALL],
        ),
        "attribute_recognition": (f"How does the {name} look?", look, column(2)),
        "risk_evaluation": (f"What is the risk of the lesion in the {lesion.place}?", risk, list(_RISKS)),
        "disease_analysis": (f"What is the lesion in the {lesion.place}?", name, column(1)),
        "therapeutic_suggestion": (f"What should follow for the {name}?", advice, column(4)),
    }
    found = []
    for scope, (question, right, pool) in asked.items():
        texts = chance.sample([right, *chance.sample([each for each in pool if each != right], 3)], 4)
        options = dict(zip("ABCD", texts, strict=True))
        found.append(
            {"question": question, "options": options, "answer": "ABCD"[texts.index(right)], "type": scope}
        )
    return found


def truth() -> bytes:
    """In the layout of AMOS-MM, where one file serves both tasks."""
    entries = [
        {
            "image": f"./imagesVa/{scan}.nii.gz",
            "labels": {"report": _report(_lesions(scan)), "qa": _questions(scan)},
        }
        for scan in SCANS
    ]
    return json.dumps({"validation": entries}, indent=1).encode()


def report_run(ability: float, seed: int) -> bytes:
    """A team that finds each lesion, and gets each of its details right, with the chance `ability`."""
    chance = random.Random(seed)

    def seen(lesion: Lesion) -> Lesion:
        side = lesion.side if chance.random() < ability else chance.choice(_SIDES)
        return replace(lesion, side=side, millimetres=lesion.millimetres + (chance.random() > ability) * 4)

    reports = {
        f"{scan}.nii.gz": _report(
            {o: seen(each) for o, each in _lesions(scan).items() if chance.random() < ability}
        )
        for scan in SCANS
    }
    return json.dumps(reports, indent=1).encode()


def answer_run(ability: float, seed: int) -> bytes:
    """A team that knows an answer with the chance `ability`, and else guesses, or wavers."""
    chance, rows = random.Random(seed), []
    for scan in SCANS:
        for number, question in enumerate(_questions(scan), 1):
            guess = chance.choice([*"ABCD" * 3, "B or C"])
            answer = question["answer"] if chance.random() < ability else guess
            rows.append({"id": f"{scan}-q{number}", "answer": f"The answer is {answer}."})
    return json.dumps(rows, indent=1).encode()
