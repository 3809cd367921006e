"""Does a sentence say that the patient has the thing it mentions?

The method is NegEx (Chapman et al., 2001) as widened by ConText (Harkema et al.,
2009): a cue such as "denies" or "mother" reaches along the sentence until a word such
as "but" ends its reach. All patterns expect lower case.
"""

import re

RELATIVES = (
    r"(?:grand|step)?(?:mother|father|parent|son|daughter|child)s?|mom|mum|dad|"
    r"brothers?|sisters?|siblings?|aunts?|uncles?|cousins?|nieces?|nephews?|children|"
    r"grand[mp]a|wife|husband|spouse|partner|roommate|relatives?|family|[mp]aternal"
)
_SAYS = r"reports?|reported|states?|stated|says|said|notes?|confirms?"

# At any one place the first kind that matches wins, so look-alikes come first.
_CUES = {
    "harmless": (
        r"(?:no|without) (?:\w+ )?(?:change|increase|improvement|worsening)s?|"
        r"not (?:only|necessarily|certain|know|clear)|gram[- ]negative|"
        r"without (?:difficulty|complications?)|"
        r"not (?:\w+ )?(?:controlled|compliant|adherent|treated|managed|taking|on|"
        r"interested|ready|willing|able|quit|stopped)|"
        r"(?:no|without) (?:plans?|interest|wish|desire|treatment|medications?)|"
        rf"(?:with|per|by|to|from) (?:his |her |their |the )?(?:{RELATIVES})|"
        rf"(?:{RELATIVES}) (?:{_SAYS}|at (?:the )?bedside|doctor|physician|meeting)|"
        r"(?:mother|father) of (?:\d|two|three|four)"
    ),
    "doubt_after": (
        r"(?:can ?not|can't|could not|not) (?:be |been )?(?:ruled out|excluded)|"
        r"(?:is|was) (?:suspected|possible)|screening(?! for)|prevention|prophylaxis"
    ),
    "no_after": (
        r"(?:ruled out(?! for)|excluded|unlikely|resolved|denied(?! \w)|absent(?! \w)|"
        r"negative(?! \w)|not (?:seen|present|noted|identified|found|detected|"
        r"appreciated|evident|confirmed|reported|visualized))"
    ),
    "no": (
        r"no|not|never|without|w/o|den(?:y|ies|ied|ying)|"
        r"neg(?:ative)? for|free (?:of|from)|"
        r"absence of|ruled out for|neither|nor|non|\w+n't|resolution of|"
        r"unremarkable for|fail(?:s|ed)? to (?:show|reveal)|negative|-ve for|lack of"
    ),
    "doubt": (
        r"rule out|r/o|possible|possibly|suspected|suspicion|questionable|query|"
        r"concern(?:ing)? for|(?:at|increased|high|\w+ the) risk (?:of|for)|risk of|"
        r"(?:screen|test|check|evaluat|assess|monitor|work ?up|work-up)\w* for|"
        r"if|whether|to prevent|borderline"
    ),
    "relative_after": rf"(?:in|on) (?:\w+'?s? ){{0,2}}(?:{RELATIVES})",
    "relative": rf"{RELATIVES}|fhx?|f/h|fam hx",
    "patient": r"patient(?!'s)|pt(?!'s)|(?:him|her)self|personal",
    "turn": (
        r"but|however|although|though|except|apart from|aside from|other than|besides|"
        r"yet|despite|whereas|which|who|because|due to|secondary to|cause of|"
        r"positive for|significant for|notable for|presents?|presented|presenting|"
        r"admitted|complains?|reports|endorses|admits|continues?|currently(?= \w+s\b)|"
        r"(?<=and )(?:has|is|was|had|a history)|"
        r"(?<=, )(?:has|is|was|with|known|current|active)"
    ),
}
_CUE = re.compile(
    r"(?<![\w/])(?:"
    + "|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _CUES.items())
    + r")(?![\w/])|(?P<stop>;| \d\d?\)|, (?:the patient|he|she) )|"
    + r"(?P<colon>:)|(?P<close>\))"
)
# Forms and checklists: "Diabetes: no", "HTN (-)", "[ ] obesity", "smoke-free".
_ANSWER_NO = re.compile(
    r"(?:\w*(?: (?:use|status|history|hx|mellitus))? ?[:=?(\-\u2013] ?"
    r"(?:no|n|none|never|nil|neg|negative|denies|denied|absent|false|0|unknown|free|-)"
    r"\)?(?: ?$| ?[,;.(]| smok| use| ever| \w+:))|-free"
)
_ANSWER_YES = re.compile(r"\w* ?[:=(] ?(?:yes|y|\+)(?!\w)")
_MARKED_NO = re.compile(r"(?:\[ ?\] ?|\(-\) ?|non-? ?)$")
_INTRODUCES = re.compile(r"(?:of|for|following|any|history|hx)$")
_MARKED_YES = re.compile(r"(?:\[x\]|\(\+\)|\+) ?$")


def assertion(sentence: str, start: int, end: int) -> str:
    """How the span is meant: present, negated, doubted or relative.

    Example:
        >>> assertion("no fever but has cough", 3, 8)
        'negated'
    """
    if _ANSWER_NO.match(sentence, end) or _MARKED_NO.search(sentence, 0, start):
        return "negated"
    meaning, relative, cued_at = "present", False, 0
    for cue in _CUE.finditer(sentence, 0, start):
        kind = cue.lastgroup
        if kind in ("no", "doubt"):
            meaning, cued_at = "negated" if kind == "no" else "doubted", cue.end()
        elif kind == "colon" and len(sentence[cued_at : cue.start()].split()) in (1, 2):
            # A new heading ends a cue's reach, but "no history of:" opens a list.
            if not _INTRODUCES.search(sentence, cued_at, cue.start()):
                meaning = "present"
        elif kind == "close" and "(" not in sentence[cued_at : cue.start()]:
            meaning = "present"  # the cue was an aside, in brackets
        elif kind == "no_after" and cue.end() + 1 == start:
            meaning = "negated"  # "denied fever": the cue was cut off from its object
        elif kind == "relative":
            relative = True
        elif kind in ("turn", "stop") or (kind == "patient" and relative):
            meaning = "present"
            relative = relative and kind == "turn"
    if _ANSWER_YES.match(sentence, end) or _MARKED_YES.search(sentence, 0, start):
        meaning = "present"
    if relative:
        return "relative"
    return _from_what_follows(sentence, end) or meaning


def _from_what_follows(sentence: str, end: int) -> str | None:
    """The meaning that the next cue gives, if it looks backward and is near."""
    cues = _CUE.finditer(sentence, end)
    cue = next((cue for cue in cues if cue.lastgroup not in ("colon", "close")), None)
    if cue is None:
        return None
    between = sentence[end : cue.start()]
    if cue.lastgroup == "relative_after":
        return "relative"
    if cue.lastgroup == "relative" and re.fullmatch(r"[\w ]{0,12}[:(-] ?", between):
        return "relative"
    if "," in between or len(between.split()) > 4:
        return None
    return {"no_after": "negated", "doubt_after": "doubted"}.get(cue.lastgroup or "")
