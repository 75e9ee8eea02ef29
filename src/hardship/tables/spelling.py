"""The many ways in which people spell one value."""

import re
import shlex
import unicodedata
from functools import lru_cache
from typing import TypeVar

import polars as pl

Text = TypeVar("Text", pl.Expr, pl.Series)

PADDING = " \t\r\n\x00\u00a0\u2009\u200b\u202f\u3000\ufeff"
# "None" is absent on purpose: it is a real answer in many surveys.
BLANKS = ("", ".", "NA", "N/A", "n/a", "n.a.", "NaN", "nan", "NULL", "null", "<NA>", "#N/A", "#NULL!")
UNCALCULATED = "#UNCALCULATED!"
"""Stands for a formula that a workbook holds without its result."""
ERRORS = (
    *("#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#SPILL!", "#CALC!", "#BEZUG!", "#WERT!", "#ZAHL!"),
    *("#VERW!", "#WAARDE!", "#DEEL/0!", "#NAAM?", "#RIF!", "#VALORE!", "#VALEUR!", "#¡REF!", "#¡VALOR!"),
    *("#¡DIV/0!", UNCALCULATED),
)
"""What a spreadsheet shows, and exports, for a formula that failed."""

_UNANSWERED = re.compile(
    r"-\d+|[789]|9+[6789]|7{2,}|8{2,}|[-–?.*]+|dk|unknown|unsure|missing|skipped|refus.*|prefer not.*"
    r"|(.* )?(not|no|don.?t) (know|answer|response|applicable|sure|stated|asked|available).*"
)
_NO_ANSWER = (
    r"refus(ed|al)|(don[’']?t|do not|does not) know|dk|no (answer|response)|not (stated|answered)|missing"
    r"|prefer not to (say|answer)|no (sabe|responde|contesta)|ns/n[cr]|ignorado|ne sait pas|nsp|manquant"
    r"|non (sa|risponde)|não sabe|weet niet|geen antwoord|weiss nicht|keine angabe|refus|(a )?refusé"
)
_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}")
_NUMBER_LIKE = re.compile(r"[-+−(]?[$€£]?\s?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\)?")


def plain(value: object) -> str:
    """A value as text: single spaces, composed accents, and 3.0 as 3."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).strip(PADDING).split())
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


def fold(value: object) -> str:
    """The form in which two spellings of one name or category are equal."""
    return _folded(str(value))


@lru_cache(4096)
def _folded(text: str) -> str:
    folded = unicodedata.normalize("NFKC", plain(text)).casefold().replace("−", "-")
    return folded[:-1] if folded.endswith(".") and folded[-2:-1].isalpha() else folded


def looks_numeric(text: str) -> bool:
    return _NUMBER_LIKE.fullmatch(text) is not None


def looks_unanswered(text: str) -> bool:
    """Whether a message may offer a value as a missing code. 'moderate', 2 and 'None' are answers."""
    return _UNANSWERED.fullmatch(fold(text)) is not None


def says_no_answer(label: str) -> bool:
    """Whether these words, such as "Refused" or "98. DK / missing", can be no answer to any question."""
    return re.fullmatch(rf"(-?\d+\W{{2,}}|\W*)(({_NO_ANSWER})\W*(or )?)+", fold(label)) is not None


def code_option(column: str, *values: str) -> str:
    """Codes for one column, as they are typed after --yes, --no or --missing."""
    entries = (f"{column}={value}" for value in values)
    return shlex.quote(",".join(f'"{entry}"' if "," in entry else entry for entry in entries))


def natural_order(text: str) -> list[tuple[float, str]]:
    """A sort key under which 'wave 2' comes before 'wave 10', and -2 before -1."""
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return [(float(text), text)]
    parts = re.findall(r"(\d+)|(\D+)", fold(text))
    return [(float(digits), digits) if digits else (float("inf"), word) for digits, word in parts]
