"""The words and numbers that people write in headers and cells."""

import re

from pipelines.data.cohort import FEMALE, MALE

SEXES = {"1": MALE, "m": MALE, "male": MALE, "2": FEMALE, "f": FEMALE, "female": FEMALE}

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
MISSING = frozenset({"", ".", "-", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"})
"""In lower case. `-9` is not here: whether it is missing depends on the column."""

FAMILY_NAMES = ("fid", "familyid", "famid")
ID_NAMES = (
    *("iid", "individualid", "sampleid", "sample", "samples", "samplename", "id", "geoaccession", "eid"),
    *("individual", "subjectid", "subject", "participantid", "participant", "patientid", "patient", "name"),
)
"""Best first."""
ROW_NAME_HEADERS = ("", "x", "unnamed0", "index", "level0")
"""What stands above row names or row numbers after a trip through R or pandas."""
DONOR_NAMES = (
    *("donor", "donorid", "subject", "subjectid", "patient", "patientid"),
    *("individual", "individualid", "participant", "participantid"),
)
OUTCOME_NAMES = (
    re.compile(r"class|label|phenotype|pheno\d*"),
    re.compile(
        r"status|outcome|case|casecontrol|affected|affection|diagnosis|(case|disease|affection)stat(us|e)|disease"
    ),
)
"""The second pattern is tried when no column of the same file fits the first."""
_OTHER_TRAIT_NAMES = (
    r"sex|gender|age|bmi|batch|site|cent(er|re)|family|group|condition|target|response|y|fold|split|partition"
    r"|pat|mat|sid|pc\d+|index|row|rownames?|rownumber|unnamed\d*|level0|mrn"
    r"|(record|study|lab|case|person|patient|subject|sample|participant)(id|no|nr|num|number)"
)
_NAMES_OF_PEOPLE = frozenset((*FAMILY_NAMES, *ID_NAMES, *DONOR_NAMES))
_TRAIT_NAME = re.compile("|".join([*(names.pattern for names in OUTCOME_NAMES), _OTHER_TRAIT_NAMES]))
_NUMBER = re.compile(NUMBER)
_PUNCTUATION = re.compile(r"[\W_]+")


def name_key(name: str) -> str:
    """A header without letter case and punctuation: `#IID`, `Sample ID` and `sample_id` compare as expected."""
    return _PUNCTUATION.sub("", name.casefold())


def is_trait_name(name: str) -> bool:
    """Whether a column of that name describes samples rather than a variant or gene."""
    key = name_key(name)
    return key in _NAMES_OF_PEOPLE or _TRAIT_NAME.fullmatch(key) is not None


def is_missing(text: str | None) -> bool:
    return text is None or text.lower() in MISSING


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def plain_value(text: str) -> str:
    """One spelling per value: `2.0` is `2`, and `Case` is `case`."""
    if is_number(text) and abs(number := float(text)) < 1e15:
        return str(int(number)) if number.is_integer() else repr(number)
    return text.casefold()
