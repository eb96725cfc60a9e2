"""Files as people have them: each gives the clean file's table, or names the cause and the flag."""

import re
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from bayesgrass.cli import formats
from bayesgrass.cli.formats import Source
from bayesgrass.cli.inputs import Choices, read_inputs
from bayesgrass.cli.options import parse_rows

wine = load_wine(as_frame=True).frame.iloc[::12]
WINE = pd.DataFrame(
    {
        "alcohol": wine["alcohol"],
        "acidité": wine["malic_acid"],
        "proline": wine["proline"] + 0.5,
        "cultivar": wine["target"].map({0: "Barolo", 1: "Grignolino", 2: "Barbera d'Alba é"}),
    }
).reset_index(drop=True)
CLEAN = WINE.to_csv(index=False)
HEADER, *ROWS = CLEAN.splitlines()
EUROPEAN = WINE.to_csv(index=False, sep=";", decimal=",")


def lines(*parts):
    return "\n".join(parts) + "\n"


def grouped(mark):
    return re.sub(r";(\d)(\d{3},)", rf";\1{mark}\2", EUROPEAN)


@pytest.fixture
def read(tmp_path):
    def read(content, name="wine.csv", *, response="cultivar", **options):
        path = tmp_path / name
        if callable(content):
            content(path)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        skip = options.pop("skip_incomplete", False)
        choices = Choices(response, skip_incomplete=skip)
        return read_inputs(Source(path, **options), None, choices)

    return read


def assert_clean(inputs):
    (sample,) = inputs.samples
    X = sample.X.rename(columns=str.lower)
    pd.testing.assert_frame_equal(X, WINE.drop(columns="cultivar"), check_exact=True)
    assert sample.y.tolist() == WINE["cultivar"].tolist()


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": WINE.to_csv(index=False, decimal=","),
    "thousands points": grouped("."),
    "thousands spaces": grouped("\u202f"),
    "thousands commas": re.sub(r",(\d)(\d{3}\.5)", r',"\1,\2"', CLEAN),
    "separate accents": unicodedata.normalize("NFD", CLEAN),
    "stray spaces": CLEAN.replace(",", " , "),
    "spaces around quotes": WINE.to_csv(index=False, quoting=1).replace('","', '" , "'),
    "case of the names": lines(HEADER.upper(), *ROWS),
    "case of a label": CLEAN.replace("Grignolino", "GRIGNOLINO", 1),
    "empty rows": lines("", HEADER, *ROWS[:3], "", "  ", ",,,", *ROWS[3:], ",,,", ""),
    "title": lines("Wines of Piedmont, 1991", "", HEADER, *ROWS),
    "title over semicolons": "Wines, Piedmont, 1991;;;\n" + EUROPEAN,
    "details that name the response": lines("Response,cultivar", "Rows,15", HEADER, *ROWS),
    "group names": lines("chemistry,chemistry,chemistry,label", HEADER, *ROWS),
    "separator line": "sep=;\n" + EUROPEAN,
    "index": WINE.to_csv(),
    "index saved twice": WINE.reset_index(names="Unnamed: 0").to_csv(),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": lines(HEADER, *(row + "," for row in ROWS)),
    "dates": WINE.assign(day=[f"{k + 1:02}.03.2021" for k in range(15)]).to_csv(index=False),
    "remarks": WINE.assign(remark=[f'a "dry" one,\nsour {k}' for k in range(15)]).to_csv(
        index=False
    ),
}


@pytest.mark.parametrize("variant", SAME)
def test_text_gives_the_clean_table(read, variant):
    assert variant == "clean" or SAME[variant] != CLEAN
    assert_clean(read(SAME[variant]))


SKIPPED = {
    "units": (lines(HEADER, "%,g/l,mg/l,", *ROWS), "row 2.*no numbers", "2"),
    "dashes for units": (lines(HEADER, "-,-,-,", *ROWS), "row 2.*no numbers", "2"),
    "header again": (lines(HEADER, *ROWS[:4], HEADER, *ROWS[4:]), "row 6.*no numbers", "6"),
    "footnote": (CLEAN + "\nSource: Forina\n", "row 18 has 1 field", "18"),
    "labelled totals": (CLEAN + "1,2,3,Total\n", "row 17.*sum up", "17"),
    "statistics": (
        CLEAN + "1,2,3,Min\n4,5,6,Max\n1,1,1,Std dev\n15,15,15,Count",
        "row 17",
        "17,18,19,20",
    ),
    "bare totals": (CLEAN + ",".join(map(str, WINE.sum()[:3])) + ",\n", "row 17.*totals", "17"),
    "extra field": (lines(HEADER, "1,2,3,4,Barolo", *ROWS), "row 2 has 5 fields", "2"),
    "open quote": (lines(HEADER, '1,2,3,"Barolo', *ROWS), "row 2.*quotation mark", "2"),
}


@pytest.mark.parametrize("variant", SKIPPED)
def test_a_stray_row_is_named_with_the_flag_that_settles_it(read, variant):
    text, cause, rows = SKIPPED[variant]
    with pytest.raises(ValueError, match=rf"{cause}.*--skip-rows {rows}\b"):
        read(text)
    assert_clean(read(text, skip_rows=parse_rows(rows)))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(read, encoding):
    with pytest.raises(ValueError, match=f"not UTF-8.*--encoding {encoding}"):
        read(CLEAN.encode(encoding))
    assert_clean(read(CLEAN.encode(encoding), encoding=encoding))


def test_spaces_separate_fields_when_asked(read):
    text = WINE.to_csv(index=False, sep=" ")
    with pytest.raises(ValueError, match="--sep"):
        read(text)
    assert_clean(read(text, sep="space"))


@pytest.mark.parametrize(
    ("text", "as_point", "as_comma"),
    [
        ("a;b;y\n1.234;5;x\n2.500;6;y\n", 1.234, 1234),
        ('a,b,y\n"1,234",5,x\n"2,500",6,y\n', 1234, 1.234),
    ],
)
def test_a_number_that_could_be_either_is_not_guessed(read, text, as_point, as_comma):
    with pytest.raises(ValueError, match=r"row 2.*--decimal point.*--decimal comma"):
        read(text, response="y")
    for mark, value in {".": as_point, ",": as_comma}.items():
        assert read(text, response="y", decimal=mark).samples[0].X["a"][0] == value


def test_other_columns_settle_the_decimal_mark(read):
    assert read("a;b;y\n1.234;5,5;x\n2.500;6;y\n", response="y").samples[0].X["a"][0] == 1234
    assert read("a;b;y\n1.234;5.5;x\n2.500;6;y\n", response="y").samples[0].X["a"][0] == 1.234


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "NaN", "null", "#N/A", ".", "-", "?", "None"])
def test_a_row_with_a_gap_is_dropped_only_when_asked(read, gap):
    text = lines(HEADER, *ROWS[:2], f"13,{gap},700,Barolo", *ROWS[2:])
    inputs = read(text)
    assert np.argwhere(inputs.samples[0].X.isna()).tolist() == [[2, 1]]
    assert "'acidité' (row 4)" in inputs.notes[0]
    inputs = read(text, skip_incomplete=True)
    assert_clean(inputs)
    assert "passed over 1 row of 16" in inputs.notes[0]


@pytest.mark.parametrize("cell", ["-999", "-999.0", '"-999,00"', "-9.99e2"])
def test_a_code_for_missing_can_be_named(read, cell):
    assert_clean(read(CLEAN + f"13,{cell},700,Barolo\n", missing=["-999"], skip_incomplete=True))


def test_lists_among_decimal_points_are_text(read):
    text = WINE.assign(faults=["3", "2,3", "1,3"] * 5).to_csv(index=False)
    assert read(text).samples[0].X["faults"].tolist() == ["3", "2,3", "1,3"] * 5
    assert read(text, decimal=",").samples[0].X["faults"].tolist() == [3, 2.3, 1.3] * 5


@pytest.mark.parametrize("cell", ["about 2", "<0.1", "#DIV/0!", "inf", "1e999", "1_0", "10²", "2%"])
def test_a_cell_that_is_not_a_number_is_named(read, cell):
    with pytest.raises(ValueError, match=f"row 17: 'alcohol' holds '{cell}'.*--drop alcohol"):
        read(CLEAN + f"{cell},2,700,Barolo\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (HEADER, "no rows of data"),
        (lines(*ROWS), "needs a header"),
        (CLEAN.replace("cultivar", "cultivars"), "Did you mean 'cultivars'"),
        (CLEAN.replace("proline", "alcohol"), "columns 1, 3 are all called 'alcohol'"),
        (CLEAN + '"13,5",2,700,Barolo\n', "mixes decimal points and decimal commas"),
        (WINE.to_csv(index_label=False), "header has 4 fields and every row has 5"),
        (CLEAN.replace("acidité", ""), "column 2 holds numbers but has no name"),
        (WINE.assign(alcohol=["$5", "6-", "7-"] * 5).to_csv(index=False), r"holds '\$5'.*15 cells"),
    ],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_value_is_never_taken_for_the_header(read):
    with pytest.raises(ValueError, match="no column 'Barolo'"):
        read(CLEAN, response="Barolo")
    table = WINE.assign(smoker=["smoker", "never", "never"] * 5, a="x", b="y", c="z")
    assert len(read(table.to_csv(), response="smoker").samples[0].X) == 15


def test_names_may_be_numbers(read):
    text = lines("Spectra", "400,402.5,405,cultivar", *ROWS)
    assert list(read(text).samples[0].X) == ["400", "402.5", "405"]


def workbook(**sheets):
    def write(path):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(path)

    return write


CELLS = [list(WINE), *WINE.to_numpy().tolist()]


@pytest.mark.parametrize(
    "sheets",
    [
        {"wine": CELLS},
        {"about": [["Wines of Piedmont"], ["Year", 1991]], "wine": CELLS},
        {"wine": [["Wines"], [], *([None, *row] for row in CELLS)]},
        {"wine": [row.split(";") for row in EUROPEAN.splitlines()]},
    ],
    ids=["plain", "after notes", "title and margin", "numbers as text"],
)
def test_a_workbook_gives_the_clean_table(read, sheets):
    assert_clean(read(workbook(**sheets), "wine.XLSX"))


def test_one_of_several_sheets_must_be_chosen(read):
    book = workbook(Old=CELLS[:5], New=CELLS)
    with pytest.raises(ValueError, match=r"'Old', 'New'.*--sheet Old"):
        read(book, "wine.xlsx")
    with pytest.raises(ValueError, match="no sheet 'Next'"):
        read(book, "wine.xlsx", sheet="Next")
    assert_clean(read(book, "wine.xlsx", sheet="new"))


def test_stored_numbers_keep_their_value_beside_typed_decimal_commas(read):
    book = workbook(data=[["a", "b", "y"], [1.234, 1, "x"], ["2,5", 2, "y"]])
    assert read(book, "a.xlsx", response="y").samples[0].X["a"].tolist() == [1.234, 2.5]


def test_parquet_gives_the_clean_table(read):
    table = WINE.astype({"cultivar": "category"}).set_axis(np.arange(15) ** 2)
    table = table.assign(day=pd.Timestamp("2021-03-01"), wait=pd.Timedelta(days=1), tags=[[1]] * 15)
    assert_clean(read(table.to_parquet, "wine.parquet"))


def test_parquet_keeps_every_bit_and_every_row(read):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(20, 2)) * [1e-20, 1e20], columns=["a", "b"])
    table = X.assign(y=rng.normal(size=20))
    assert read(table.to_parquet, "a.parquet", response="y").samples[0].X.equals(X)
    table.iloc[3] = np.nan
    assert "(row 4)" in read(table.to_parquet, "a.parquet", response="y").notes[-1]


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.xlsx", "not an xlsx"), ("a.parquet", "not a Parquet"), ("a.xls", "Save it as CSV")],
)
def test_a_file_of_another_kind_is_refused(read, name, message):
    with pytest.raises(ValueError, match=message):
        read(CLEAN, name)


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_CELLS"])
def test_a_file_past_the_limits_is_refused(read, monkeypatch, limit):
    monkeypatch.setattr(formats, limit, 50)
    files = {"a.csv": CLEAN, "a.xlsx": workbook(wine=CELLS), "a.parquet": WINE.to_parquet}
    for name, content in files.items():
        with pytest.raises(ValueError, match="limit"):
            read(content, name)
