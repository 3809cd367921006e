# ruff: noqa: E501
import csv
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ehrbook as eb
from ehrbook.sources.assertions import assertion

# Each line is a note and, after the bar, the factors that it gives the patient.
CASES = r"""
PMH: HTN, T2DM, HLD, CAD s/p CABG. Obese. 30 pack-years. | cad diabetes hyperlipidemia hypertension obesity smoking
Type II DM and hypercholesterolaemia, BMI 41. | diabetes hyperlipidemia obesity
BMI 24, not obese |
No history of diabetes, hypertension or coronary artery disease. |
He doesn't smoke but has high blood pressure. | hypertension
Denies chest pain; known CAD. | cad
Denies chest pain, has diabetes. | diabetes
No fever and a history of hypertension. | hypertension
Non-smoker. Nondiabetic. Never-smoker. Smoke-free home. |
Former smoker, quit in 1990. | smoking
Diabetes: no\nHypertension: yes\nSmoking status: never\n[ ] Obesity\n[x] CAD | hypertension cad
Smoker: No Diabetes: Yes | diabetes
Tobacco: denies. HTN (-). |
Hypertension, not well controlled, and diabetes. | hypertension diabetes
Diabetes without complications, hypertension. | diabetes hypertension
Diabetes was ruled out. Rule out CAD. At risk for hypertension. |
CAD cannot be excluded. Will screen for hyperlipidemia. |
He has no history of\ndiabetes or\nhypertension. |
Denies:\n- diabetes\n- smoking\nPMH:\n- HTN | hypertension
Mother had diabetes, but the patient has only hypertension. | hypertension
Diabetes in his maternal aunt. CAD (father). His wife smokes. |
Lives with his wife and smokes daily. | smoking
Her daughter reports that she is diabetic. | diabetes
Family history of CAD. She has diabetes. | diabetes
No family history of diabetes. He is obese. | obesity
FAMILY HISTORY\nDiabetes\nMother: HTN\nCAD: yes\nSOCIAL HISTORY\nSmokes. | smoking
FH: HTN. Diabetes.\nExam: obese | obesity
Family history: diabetes\n\nHe has hypertension. | hypertension
PMH: HTN  FAMILY HISTORY: mother with CAD  SOCIAL HISTORY: smokes | hypertension smoking
Pulmonary hypertension, portal hypertension, diabetes insipidus, pre-diabetes. |
Gestational diabetes. Second-hand smoke. Smoke inhalation. Smokes marijuana. |
Pulmonary hypertension and essential hypertension. | hypertension
Cadaveric transplant, admitted with hypotension. PPD negative. |
"""


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_notes(case):
    note, factors = case.replace("\\n", "\n").split("|")
    assert eb.extract_risk_factors(note) == set(factors.split())
    assert eb.extract_risk_factors(note.upper()) == set(factors.split())


@given(st.text())
def test_any_text_before_a_clear_history_hides_nothing(text):
    assert "diabetes" in eb.extract_risk_factors(f"{text}.\n\nPMH: diabetes")


def test_no_note():
    assert eb.extract_risk_factors(None) == eb.extract_risk_factors("") == set()
    with pytest.raises(eb.InputError, match="not a list"):
        eb.extract_risk_factors(["HTN"])


def test_negation_on_the_half_of_negex_that_the_rules_were_not_written_on(public_data):
    path = public_data / "negex" / "Annotations-1-120-random.txt"
    pairs = []
    for line in path.read_text("latin-1").splitlines():
        fields = next(csv.reader([line], delimiter="\t"))
        _, phrase, sentence, label = (" ".join(field.split()) for field in fields)
        if zlib.crc32(sentence.lower().encode()) % 2:
            start = sentence.find(phrase.upper())  # if not there, we answer "affirmed"
            meaning = start >= 0 and assertion(
                sentence.lower(), start, start + len(phrase)
            )
            pairs.append((meaning == "negated", label == "Negated"))
    f1 = 2 * pairs.count((True, True)) / sum(map(sum, pairs))
    assert len(pairs) > 1000
    assert f1 >= 0.95
