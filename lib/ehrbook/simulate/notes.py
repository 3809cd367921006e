"""Admission notes, in which the risk factors must be told from their look-alikes."""

import random
import re
from typing import Any

import pandas as pd

from .paper import RISK_FACTORS

# fmt: off
_NAMES = {
    "cad": ["CAD", "coronary artery disease", "CAD s/p stent", "CAD s/p CABG",
            "ischemic heart disease", "prior MI", "coronary disease"],
    "diabetes": ["T2DM", "DM2", "diabetes", "type 2 diabetes mellitus", "DM", "IDDM",
                 "diabetes on insulin"],
    "hyperlipidemia": ["HLD", "hyperlipidemia", "dyslipidemia", "high cholesterol",
                       "hypercholesterolemia"],
    "hypertension": ["HTN", "hypertension", "essential hypertension",
                     "high blood pressure", "poorly controlled HTN"],
    "obesity": ["obesity", "morbid obesity", "class II obesity"],
}
# The plain names, which read well after "no" or "mother had".
_PLAIN = {
    "cad": ["CAD", "coronary artery disease"],
    "diabetes": ["diabetes", "DM"],
    "hyperlipidemia": ["hyperlipidemia", "HLD"],
    "hypertension": ["HTN", "hypertension"],
}
_LOOK_ALIKES = ["pulmonary hypertension", "portal hypertension", "diabetes insipidus",
                "prediabetes", "ocular hypertension", "orthostatic hypotension"]
_OTHER_HISTORY = ["GERD", "asthma", "eczema", "seasonal allergies", "migraine",
                  "iron deficiency", "appendectomy"]
_DENIALS = ["No history of {}.", "Denies {}.", "No known {}.", "Negative for {}.",
            "No h/o {}.", "Has never been diagnosed with {}."]
_RELATIVES = ["Mother with {}.", "Father had {}.", "{} in a brother.",
              "Sister has {}.", "Positive for {} (both parents)."]
_SMOKER = ["Current smoker, {n} pack-years.", "Smokes 1 ppd.", "Tobacco: 1/2 ppd.",
           "Active tobacco use.", "Smokes {n} cigarettes a day.", "Daily smoker."]
_NON_SMOKER = ["Never smoker.", "Denies tobacco use.", "Non-smoker.", "Tobacco: never.",
               "No smoking, no drugs.", "Does not smoke.", "Partner smokes outdoors.",
               "No tobacco or alcohol."]
_COMPLAINTS = {
    "covid": ["cough and SOB", "fever and loss of smell", "dyspnea, known COVID+"],
    "influenza": ["fever and myalgia", "cough and fever", "flu-like illness"],
    "pneumonia": ["productive cough", "fever and SOB", "pleuritic chest pain"],
    "ards": ["severe dyspnea", "respiratory distress"],
    "other": ["abdominal pain", "a fall", "dizziness", "leg swelling", "vomiting"],
}
_BREATHING = ["Comfortable on RA.", "Mild crackles, on 2L NC.",
              "Tachypneic, bilateral crackles.", "Labored breathing on NRB.",
              "In extremis, accessory muscle use."]
_HEADINGS = [
    ["CC", "HPI", "PMH", "FH", "SH", "Exam", "A/P"],
    ["CHIEF COMPLAINT", "HISTORY OF PRESENT ILLNESS", "PAST MEDICAL HISTORY",
     "FAMILY HISTORY", "SOCIAL HISTORY", "PHYSICAL EXAM", "ASSESSMENT AND PLAN"],
    ["Chief complaint", "History", "Past medical history", "Family hx", "Social hx",
     "Examination", "Plan"],
]
# fmt: on

#: The chance that a risk factor is true and yet goes unwritten.
OMITTED = 0.02


def _note(stay: Any, rng: random.Random) -> str:
    """One note, from a stay's traits and its ``lungs`` on arrival."""
    pick, chance = rng.choice, rng.random
    has = [f for f in RISK_FACTORS if getattr(stay, f) and chance() > OMITTED]
    lacks = [f for f in _PLAIN if not getattr(stay, f)]
    on_exam = "obesity" in has and chance() < 0.4
    listed = [f for f in has if f != "smoking" and not (f == "obesity" and on_exam)]
    history = [pick(_NAMES[f]) for f in listed]
    history += rng.sample(_OTHER_HISTORY, rng.randrange(3))
    if chance() < 0.08:
        history.append(pick(_LOOK_ALIKES))
    rng.shuffle(history)

    age = f"{int(stay.age)} yo" if stay.age >= 2 else f"{int(stay.age * 12)} mo"
    complaint = pick(_COMPLAINTS[stay.disease])
    known = f" with h/o {history[0]}" if history and chance() < 0.5 else ""
    story = f"{age} {'M' if stay.male else 'F'}{known} p/w {rng.randint(2, 9)} days of "
    story += f"symptoms. {pick(['Denies rash.', 'No recent travel.', 'No headache.'])}"
    if chance() < 0.1:  # family history does not always keep to its section
        story += f" Family history of {pick(_PLAIN[pick([*_PLAIN])])}."
    past = pick([", ", "; ", "\n- "]).join(history) or "none"
    past = f"\n- {past}\n" if "\n" in past else f"{past}. "
    if lacks and chance() < 0.5:
        denied = rng.sample(lacks, min(len(lacks), rng.randint(1, 2)))
        past += pick(_DENIALS).format(" or ".join(pick(_PLAIN[f]) for f in denied))
    family = "Non-contributory."
    if chance() < 0.6:
        family = pick(_RELATIVES).format(pick(_PLAIN[pick([*_PLAIN])]))
    if stay.age < 18:
        social = pick(["Lives with parents.", "Father smokes.", "No smoke exposure."])
    else:
        social = pick(["Lives alone.", "Lives with family.", "Rare EtOH."])
        if "smoking" in has:
            social += " " + pick(_SMOKER).format(n=rng.randrange(5, 45, 5))
        elif not stay.smoking:
            social += " " + pick(_NON_SMOKER)
    exam = _BREATHING[stay.lungs]
    if on_exam:
        exam = pick(["Obese. ", "Obese habitus. ", "Morbidly obese. "]) + exam
    elif not stay.obesity and chance() < 0.15:
        exam = pick(["Not obese. ", "Thin. ", "Well nourished. "]) + exam
    plan = pick(["Admit.", "Admit, labs in AM.", "Admit, monitor closely."])
    if "diabetes" in lacks and chance() < 0.05:
        plan += " A1c to rule out diabetes."

    sections = [complaint, story, past, family, social, exam, plan]
    lines = zip(pick(_HEADINGS), sections, strict=True)
    text = "\n".join(f"{heading}: {body}" for heading, body in lines)
    return re.sub(r"\s+\n", "\n", text)


def write_notes(stays: pd.DataFrame, seed: int) -> list[str]:
    """The admission note of each stay, which needs a column ``lungs``."""
    rng = random.Random(seed)
    return [_note(stay, rng) for stay in stays.itertuples()]
