"""Reads six risk factors from the text of a clinical note, with a table of rules."""

import re
from collections.abc import Iterable, Iterator

from ..checks import InputError
from .assertions import RELATIVES, assertion

#: How notes name each factor, in lower case.
TERMS = {
    "cad": (
        r"cad|ihd|ashd|coronary (?:artery |heart |arterial )?(?:disease|"
        r"a(?:thero|rterio)sclerosis)|(?:ischa?emic|atherosclerotic) heart disease|"
        r"cabg|coronary (?:artery )?(?:bypass|stents?)|myocardial infarction|"
        r"n?stemi|heart attacks?|(?:(?<=prior )|(?<=old )|(?<=s/p )|(?<=h/o ))mi"
    ),
    "diabetes": (
        r"diabet(?:es|ics?)|dm ?-?(?:[12]|ii?)?|t(?:ype ?)?(?:[12]|ii?) ?dm?|n?iddm|dka"
    ),
    "hyperlipidemia": (
        r"(?:hyper|dys)(?:lipid|cholesterol|triglycerid|lipoprotein)a?emias?|hld|hlp|"
        r"(?:high|elevated|raised) (?:cholesterol|lipids|ldl)"
    ),
    "hypertension": r"hypertensi(?:on|ve)|htn|hbp|high blood pressure|high bp",
    "obesity": r"obes(?:e|ity)|(?:bmi|body mass index)(?: of| is)?[ :=]*(?:[3-9]\d)",
    "smoking": (
        r"smok(?:ers?|es?|ed|ing)|tobacco|cigarettes?|cigs|cigars?|nicotine dependence|"
        r"pack[- ]years?|packs? (?:per|a) day|packs?/day|(?<=\d )ppd|\dppd"
    ),
}

#: Words just before or just after a term that make it something else.
LOOK_ALIKES = {
    "cad": (r"", r"risk|score"),
    "diabetes": (
        r"pre|gestational|robitussin|mucinex|guaifenesin",
        r"insipidus|(?:of|in|during) pregnancy|diet|educat|risk",
    ),
    "hyperlipidemia": (r"", r"risk"),
    "hypertension": (
        r"pre|pulmonary(?: arterial| artery| venous)?|pulm\.?|portal|intracranial|"
        r"ocular|venous|abdominal|gestational|pregnancy.induced|white.coat|permissive",
        r"(?:of|in|during) pregnancy|risk",
    ),
    "obesity": (r"", r"risk"),
    "smoking": (
        r"second.?hand(?: \w+)?|passive|marijuana|cannabis|e|smokeless|chew(?:s|ing)?|"
        r"exposed to|exposure to|wood|wildfire",
        r"inhalation|exposure|detector|alarm|marijuana|cannabis|weed|crack|meth|"
        r"salmon|fish|meat",
    ),
}

_TERM = re.compile(
    r"\b(?:"
    + "|".join(f"(?P<{name}>{terms})" for name, terms in TERMS.items())
    + r")\b"
)
_BEFORE = {
    name: re.compile(rf"\b(?:{before})[- ]$" if before else "(?!)")
    for name, (before, _) in LOOK_ALIKES.items()
}
_AFTER = {
    name: re.compile(rf"[- ](?:mellitus )?(?:{after})")
    for name, (_, after) in LOOK_ALIKES.items()
}

# A line that breaks off in the middle of a sentence.
_WRAP = re.compile(
    r"\n(?:(?<=,\n)|(?<= o[fr]\n)|(?<= (?:and|for|not|any)\n)|(?<= no\n)(?<!: no\n)|"
    r"(?<=[a-z]\n)(?<=[^\n]{60}\n)(?=(?-i:[a-z])))",
    re.IGNORECASE,
)
# A heading in capitals also ends a sentence, for notes that have lost their lines.
_SENTENCE_END = re.compile(r"\n|[.!?] +\n?| (?=[ A-Z][A-Z][A-Z /&]*:)(?<![A-Z:] )")
_HEADING = re.compile(r"[\s#*]*([a-z][a-z /&'-]{0,40}?)[\s*]*(:|$)")
# Sections that are not about what the patient has.
_ELSEWHERE = re.compile(
    r"family.*|fam hx|fhx?|f/h|fmhx?|(?:pertinent )?negatives?(?: for)?|denies|"
    r"no history of|differential.*|ddx|allerg.*"
)
_SECTION = re.compile(
    r".*(?:history|hx|exam\w*|assessment|plan|impression|medications|complaint|labs|"
    r"problems?(?: list)?|systems|diagnos[ie]s|vitals|factors|comorbidities)|"
    r"pmh|psh|hpi|sh|social|ros|pe|cc|a/p|a&p|meds|habits|background"
)
_STILL_FAMILY = re.compile(rf".*\b(?:{RELATIVES})\b")
_LONGEST_SENTENCE = 400  # characters on each side of a term that cues are sought in

#: What one sentence holds: the section it opens (True if about the patient, None if
#: it opens none), the factors it affirms, and whether it names the patient.
_Reading = tuple[bool | None, frozenset[str], bool]


def extract_risk_factors(text: str | None) -> set[str]:
    """The risk factors that a note says the patient has, or has had.

    They are cad (coronary artery disease), diabetes, hyperlipidemia, hypertension,
    obesity and smoking. A mention does not count if it is negated, doubted, about a
    relative or part of another term, such as pulmonary hypertension.

    Example:
        >>> sorted(extract_risk_factors("PMH: HTN, T2DM. Denies smoking. Father: CAD."))
        ['diabetes', 'hypertension']
    """
    if not isinstance(text, str | None):
        raise InputError(f"text must be a note's text, not a {type(text).__name__}.")
    return next(risk_factors_of([text]))


def risk_factors_of(notes: Iterable[str | None]) -> Iterator[set[str]]:
    """The factors of each note. Notes repeat their templates, which are read once."""
    seen: dict[str, _Reading] = {}
    for note in notes:
        if len(seen) > 200_000:
            seen.clear()
        found: set[str] = set()
        own, just_opened = True, False
        text = _WRAP.sub(" ", (note or "").replace("\r", ""))
        for sentence in _SENTENCE_END.split(text):
            if (reading := seen.get(sentence)) is None:
                reading = seen[sentence] = _read(sentence)
            opens, factors, names_patient = reading
            if opens is not None:
                own, just_opened = opens, sentence.partition(":")[2].strip() == ""
            elif sentence:
                just_opened = False
            elif not just_opened:
                own = True  # a blank line ends a section that has begun
            if factors and (own or names_patient):
                found |= factors
        yield found


def _read(sentence: str) -> _Reading:
    sentence = " ".join(sentence.lower().replace("\u2019", "'").split())
    opens = None
    if heading := _HEADING.match(sentence):
        title, colon = heading.groups()
        if (
            _ELSEWHERE.fullmatch(title)
            and "social" not in title
            and (colon or title.count(" ") < 3)
        ):
            opens = False
        elif _SECTION.fullmatch(title) or (
            colon and not _TERM.search(title) and not _STILL_FAMILY.match(title)
        ):
            opens = True
    factors = frozenset(
        name
        for term in _TERM.finditer(sentence)
        if (name := term.lastgroup) and _affirmed(name, sentence, *term.span())
    )
    return opens, factors, sentence.startswith(("patient ", "pt ", "the patient "))


def _affirmed(name: str, sentence: str, start: int, end: int) -> bool:
    cut = max(start - _LONGEST_SENTENCE, 0)
    sentence, start, end = (
        sentence[cut : end + _LONGEST_SENTENCE],
        start - cut,
        end - cut,
    )
    if _BEFORE[name].search(sentence, max(start - 30, 0), start) or _AFTER[name].match(
        sentence, end
    ):
        return False
    return assertion(sentence, start, end) == "present"
