"""This module gives each chromosome one name, however a file spells it, and tells which are not autosomes."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from interlocus.errors import InputError, some_of

UNPLACED = "0"  # PLINK's chromosome for a SNP with no known place
HUMAN_AUTOSOMES = 22
PLINK_CODES = ("X", "Y", "XY", "MT")  # PLINK numbers these after the autosomes, in this order
PSEUDOAUTOSOMAL = ("XY", "PAR1", "PAR2")

_NOT_AUTOSOMES = {*PLINK_CODES, *PSEUDOAUTOSOMAL, "Z", "W"}
_ALIASES = {"0X": "X", "0Y": "Y", "0M": "MT", "M": "MT", "MITO": "MT", "MTDNA": "MT"}
_SEX_SCAFFOLD = re.compile(r"(?i)chr[XYZW]_.*")  # such as UCSC's chrX_KI270880v1_alt
_PREFIX = re.compile(r"^(CHROMOSOME|CHROM|CHR)[_ ]?")
_NUMBER = re.compile(r"\d{1,9}([.,]\d+)?(E\+\d\d?)?")  # a spreadsheet writes 1.0, or 1.0E+00
_UNKNOWN = {"", ".", "?", "-", "NA", "N/A", "#N/A", "NAN", "NULL"}
_ACCESSION = re.compile(r"NC_([0-9]{6})(\.[0-9]+)?")

# Linkage groups that go by letters, as soybean's A1 to O do. Those of a cat are chromosomes, beside a true X.
_LETTERED = re.compile(r"[A-Z](\d[A-Z]?)?")
_TELLING_NOTHING = {*"IVMWXYZU"}  # numerals, sex chromosomes, the mitochondrion, and U for unplaced
_OF_A_CAT = {"A1", "A2", "A3", "B1", "B2", "B3", "B4", "C1", "C2", "D1", "D2", "D3", "D4", "E1", "E2", "E3", "F1", "F2"}
_ALSO_OF_SOYBEAN = {"A1", "A2", "B1", "B2", "C1", "C2", "D1", "D2"}
_GROUP = "LG"  # before the letter of a group that would else pass for a sex chromosome

_ROMAN_UNITS = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_ROMAN = {"X" * (value // 10) + _ROMAN_UNITS[value % 10]: value for value in range(1, 40)}


def _in_turn(first_accession: int, autosomes: int, *others: str) -> dict[int, str]:
    """Name the chromosomes whose RefSeq numbers follow one another from `first_accession`."""
    return dict(enumerate([*map(str, range(1, autosomes + 1)), *others], first_accession))


# RefSeq's NC_ numbers, which stay the same from one assembly of these species to the next.
_REFSEQ = {
    **_in_turn(1, 22, "X", "Y"), 12920: "MT", 1807: "MT",  # human
    **_in_turn(67, 19, "X", "Y"), 5089: "MT",  # mouse
    **_in_turn(1133, 16), 1224: "MT",  # budding yeast
    **_in_turn(3279, 5, "X"), 1328: "MT",  # C. elegans
    3070: "1", 3071: "2", 3074: "3", 3075: "4", 3076: "5", 37304: "MT",  # Arabidopsis
}  # fmt: skip


def _bare(spelling: str) -> str:
    """Return a spelling in capitals, without a prefix such as `chr`."""
    return _PREFIX.sub("", spelling.upper())


def _are_lettered(names: set[str]) -> bool:
    """Say whether these bare names are mostly letters that can only be linkage groups."""
    lettered = {name for name in names - _TELLING_NOTHING if _LETTERED.fullmatch(name)}
    is_a_cat = lettered <= _OF_A_CAT and not lettered <= _ALSO_OF_SOYBEAN
    return len(lettered) > sum(name.isdecimal() and name != UNPLACED for name in names) and not is_a_cat


def _name(spelling: str, *, x_is_ten: bool, lettered: bool) -> str:
    """Return the usual name for one spelling, given what the file's other spellings have shown."""
    bare = _bare(spelling)
    if lettered and bare in _TELLING_NOTHING:
        return _GROUP + bare if bare in _NOT_AUTOSOMES else bare
    if bare in _UNKNOWN and bare == spelling.upper():
        return UNPLACED
    if _NUMBER.fullmatch(bare):
        number = float(bare.replace(",", "."))
        if number.is_integer():
            return str(int(number))
    if bare in _ROMAN and (bare != "X" or x_is_ten):
        return str(_ROMAN[bare])
    if accession := _ACCESSION.fullmatch(bare):
        return _REFSEQ.get(int(accession[1]), spelling)
    if bare in _NOT_AUTOSOMES or bare in _ALIASES:
        return _ALIASES.get(bare, bare)
    return spelling


def chromosome_names(spellings: pd.Series) -> pd.Series:
    """Return one name for `chr4`, `04`, `IV` and `NC_000004.12`.

    Give all of a file at once, since X beside IX or XI is 10.

    >>> chromosome_names(pd.Series(["chrIX", "chrX", "0M", "scaffold_7"])).tolist()
    ['9', '10', 'MT', 'scaffold_7']

    Among lettered linkage groups, every letter is one.

    >>> chromosome_names(pd.Series(["A1", "I", "M", "X"])).tolist()
    ['A1', 'I', 'M', 'LGX']
    """
    distinct = spellings.unique()
    x_is_ten = any(_ROMAN.get(bare, 0) >= _ROMAN["IX"] for bare in map(_bare, distinct) if bare != "X")
    lettered = _are_lettered(set(map(_bare, distinct)))
    return spellings.map({spelling: _name(spelling, x_is_ten=x_is_ten, lettered=lettered) for spelling in distinct})


def _numbers(names: Sequence[str]) -> set[int]:
    return {int(name) for name in names if name.isdecimal()}


def highest_number(spellings: pd.Series) -> int | None:
    """Return the count of autosomes, in a format that never gives a sex chromosome a number."""
    return max(_numbers(chromosome_names(spellings.drop_duplicates()).tolist()), default=None)


def named_as_no_autosome(chromosomes: pd.Series) -> np.ndarray:
    """Mark the SNPs whose chromosome is named as a sex chromosome, a scaffold of one, or the mitochondrion."""
    names = [name for name in chromosomes.unique() if name in _NOT_AUTOSOMES or _SEX_SCAFFOLD.fullmatch(name)]
    return chromosomes.isin(names).to_numpy()


def by_name(chromosomes: pd.Series, autosomes: int | None) -> pd.Series:
    """Put X, Y, XY and MT in place of PLINK's numbers for them."""
    names = dict(zip(map(str, plink_codes(chromosomes, autosomes)), PLINK_CODES, strict=False))
    return chromosomes.replace(names) if chromosomes.isin(names).any() else chromosomes


def x_chromosomes(chromosomes: pd.Series, autosomes: int | None) -> np.ndarray:
    """Mark the SNPs on X, whether it has its name or PLINK's number."""
    return (by_name(chromosomes, autosomes) == "X").to_numpy()


def plink_codes(chromosomes: pd.Series, autosomes: int | None) -> range:
    """Return the numbers that stand for X, Y, XY and MT. With no count of autosomes they are the human ones, if they
    fit.
    """
    first = (autosomes or HUMAN_AUTOSOMES) + 1
    codes = range(first, first + len(PLINK_CODES))
    if autosomes:
        return codes
    names = set(chromosomes.unique())
    numbers = _numbers(list(names))
    has_more_autosomes = max(numbers, default=0) > codes[-1]
    names_its_sex_chromosome = bool(names & {"X", "Z", "W"})
    has_name_and_code = any(name in names and code in numbers for name, code in zip(PLINK_CODES, codes, strict=True))
    return range(0) if has_more_autosomes or names_its_sex_chromosome or has_name_and_code else codes


def unknown_accessions(chromosomes: pd.Series) -> list[str]:
    """List the RefSeq names of other species, any of which may be a sex chromosome."""
    return [name for name in chromosomes.unique() if _ACCESSION.fullmatch(name)]


def _aliases(chromosomes: pd.Series, autosomes: int | None) -> dict[str, set[str]]:
    """Say what --chr may call each chromosome, in lower case. As in PLINK, X has both its name and its number."""
    distinct = chromosomes.drop_duplicates()
    first = (autosomes or HUMAN_AUTOSOMES) + 1
    has_room = autosomes or plink_codes(distinct, None) or max(_numbers(distinct.tolist()), default=0) < first
    numbers = {name: str(number) for number, name in enumerate(PLINK_CODES, first)} if has_room else {}
    aliases = {}
    for chromosome, name in zip(distinct, by_name(distinct, autosomes), strict=True):
        own = {chromosome, name, numbers.get(name, name)}
        if name.removeprefix(_GROUP) in _NOT_AUTOSOMES:
            own.add(name.removeprefix(_GROUP))
        aliases[chromosome] = {alias.lower() for alias in own}
    return aliases


def listed_chromosomes(
    wanted: str | int | Sequence[str | int], chromosomes: pd.Series, autosomes: int | None = None
) -> np.ndarray:
    """Mark the SNPs that lie on the chromosomes of --chr, such as `1-3,7`."""
    given = [wanted] if isinstance(wanted, str | int) else wanted
    words = re.split(r"[,\s]+", ",".join(map(str, given)).strip(", "))
    aliases = _aliases(chromosomes, autosomes)
    listed = []
    for word, name in zip(words, chromosome_names(pd.Series(words)), strict=True):
        if span := re.fullmatch(r"(?i)(?:chr)?(\d+)-(?:chr)?(\d+)", word):
            first, last = int(span[1]), int(span[2])
            found = [each for each, own in aliases.items() if any(first <= k <= last for k in _numbers(list(own)))]
        else:
            spellings = {word.lower(), _bare(word).lower(), name.lower()}
            found = [each for each, own in aliases.items() if own & spellings]
        if not found:
            raise InputError(f"--chr {word} matches no SNP. The chromosomes are {some_of(chromosomes.unique(), 30)}.")
        listed += found
    return chromosomes.isin(listed).to_numpy()
