from pathlib import Path

import pytest

from interlocus.errors import InputError
from interlocus.io.samples.traits import read_traits
from interlocus.io.text.columns import Column
from interlocus.settings.study import Reading


def read(cells, plink=False, **options):
    column = Column(Path("x.pheno"), "sick", cells, list(range(2, len(cells) + 2)))
    (trait,), (coding,) = read_traits([column], Reading(**options), plink=plink)
    return trait.status.tolist(), coding


@pytest.mark.parametrize("plink", [False, True])
@pytest.mark.parametrize(
    "coding", ["0/1", "1/2", "Control/CASE", "no/Yes", "FALSE/TRUE", "unaffected/Affected", "1.0/2,0"]
)
def test_usual_codings_with_missing_values(coding, plink):
    control, case = coding.split("/")
    assert read([case, control, "-9", "NA", "", case.lower()], plink=plink)[0] == [1, 0, -1, -1, -1, 1]


def test_zero_beside_one_and_two_is_missing_in_a_plink_file():
    assert read(["0", "1", "2"], plink=True) == (
        [-1, 0, 1],
        "Status from x.pheno (sick): 2 is a case, 1 a control, 0 unknown.",
    )


def test_only_0_and_2_is_refused_in_a_plink_file():
    assert read(["0", "2"])[0] == read(["0", "2"], case="2", plink=True)[0] == [0, 1]
    with pytest.raises(InputError, match=r"0 means missing.*`case` 2"):
        read(["0", "2"], plink=True)


def test_case_chooses_between_any_two_values():
    assert read(["red", "Blue"], case="BLUE")[0] == [0, 1]
    assert read(["1", "2"], case="1")[0] == [1, 0]
    assert read(["none", "severe"], case="severe")[0] == [0, 1]


@pytest.mark.parametrize(
    ("cells", "options", "cause"),
    [
        (["1", "1", "0", "2", "2"], {}, r"not binary.*0, 1, 2.*0 on line 4"),
        (["1", "1", "2", "2", "3"], {"plink": True}, r"not binary.*3 on line 6"),
        ([f"{k}.5" for k in range(20)], {"trait": "binary"}, "not binary.*line 2"),
        (["2", "2", "NA"], {}, "one class"),
        (["-9", "-9"], {}, "missing for every sample"),
        (["red", "blue"], {}, "blue and red.*`case`"),
        (["red", "blue"], {"case": "green"}, "`case` is green"),
    ],
)
def test_unclear_status_is_refused(cells, options, cause):
    with pytest.raises(InputError, match=rf"x\.pheno.*{cause}"):
        read(cells, **options)


def test_case_takes_one_word_against_the_rest():
    assert read(["BL", "agouti", "NA", "bl", "albino"], case="BL") == (
        [1, 0, -1, 1, 0],
        "Status from x.pheno (sick): bl is a case, agouti and albino are controls.",
    )
    assert read([*"abcdefghijkl"], case="b")[0] == [0, 1] + [0] * 10
    with pytest.raises(InputError, match=r"not binary.*against the rest.*`case`"):
        read(["BL", "agouti", "albino"])
    with pytest.raises(InputError, match="not binary"):
        read(["0", "1", "-3"], case="1")
