import itertools
import random
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pandas as pd
import pytest

import ncfair
from ncfair.data.options import ReadOptions
from ncfair.engine.importing import import_policy
from tests.command import ncfair as command

NAMESPACE = "https://www.omg.org/spec/DMN/20191111/MODEL/"


def table(inputs, rows, hit="UNIQUE", output="<output name='result'/>", name="d", needs=()):
    policy, _, aggregation = hit.partition("+")
    columns = "".join(
        "<input><inputExpression "
        f"typeRef='{type}'><text>{escape(text)}</text></inputExpression></input>"
        for text, type in inputs.items()
    )
    rules = "".join(
        "<rule>{}</rule>".format(
            "".join(
                f"<{tag}><text>{escape(cell)}</text></{tag}>"
                for at, cell in enumerate(row)
                for tag in ["inputEntry" if at < len(inputs) else "outputEntry"]
            )
        )
        for row in rows
    )
    links = "".join(
        f"<informationRequirement><requiredDecision href='#{x}'/></informationRequirement>"
        for x in needs
    )
    aggregation = aggregation and f" aggregation='{aggregation}'"
    return (
        f"<decision id='{name}' name='{name}'>{links}<decisionTable "
        f"hitPolicy='{policy}'{aggregation}>"
        f"{columns}{output}{rules}</decisionTable></decision>"
    )


@pytest.fixture
def imported(saved):
    def read(*decisions, namespace=NAMESPACE):
        path = saved(
            f"<definitions xmlns='{namespace}'>{''.join(decisions)}</definitions>", "p.dmn"
        )
        return import_policy(str(path), ReadOptions(), (), None)

    return read


def results(text, **columns):
    program = ncfair.compile(text)
    found = program.evaluate(
        {k: pd.Series(v, dtype=object) for k, v in columns.items()}, program.rules[-1]
    )
    return [None if pd.isna(x) else x for x in found]


@pytest.mark.parametrize("case", ["0004", "0006", "0111", "0115"])
def test_the_compatibility_kit(real_data, case):
    (model,) = (real_data / "dmn").glob(f"{case}*.dmn")
    text = import_policy(str(model), ReadOptions(), (), None)
    cases = ElementTree.parse(model.with_name(f"{model.stem}-test-01.xml")).findall("{*}testCase")
    assert len(cases) == 3
    for each in cases:
        given = {x.get("name"): [x.findtext("{*}value")] for x in each.findall("{*}inputNode")}
        assert str(results(text, **given)[0]).removesuffix(".0") == each.findtext(
            ".//{*}expected/{*}value"
        )
    assert ncfair.compile(text).verify().status == ("fail" if case == "0111" else "pass")


def test_a_list_of_results_is_refused(real_data):
    result = command("import", real_data / "dmn" / "0109-ruleOrder-hitpolicy.dmn")
    assert (result.returncode, result.stdout) == (2, "")
    assert "RULE ORDER" in result.stderr and "Approval" in result.stderr


# Each cell, and whether it matches by the standard.
CELLS = {
    "-": lambda x: True,
    "": lambda x: True,
    "2": lambda x: x == 2,
    "< 2": lambda x: x is not None and x < 2,
    ">= 3": lambda x: x is not None and x >= 3,
    "[1..3)": lambda x: x in (1, 2),
    "]1..4[": lambda x: x in (2, 3),
    "(0..2]": lambda x: x in (1, 2),
    "0, [3..4]": lambda x: x in (0, 3, 4),
    "null": lambda x: x is None,
    "null, 1": lambda x: x in (None, 1),
    "not(null)": lambda x: x is not None,
    "not(1, 2)": lambda x: x not in (1, 2),
    "!= 3": lambda x: x != 3,
    "not(null, 4)": lambda x: x not in (None, 4),
    "not(< 2)": lambda x: x is not None and x >= 2,
}
POLICIES = {
    "FIRST": lambda found: found[0] if found else None,
    "COLLECT+MIN": lambda found: min(found, default=None),
    "COLLECT+MAX": lambda found: max(found, default=None),
    "COLLECT+SUM": sum,
    "COLLECT+COUNT": len,
    "PRIORITY": lambda found: min(found, key=[2, 3, 1].index, default=None),
}


@pytest.mark.parametrize("hit", POLICIES)
@pytest.mark.parametrize("seed", range(8))
def test_random_tables_mean_what_the_standard_says(imported, hit, seed):
    chance = random.Random(seed)
    rows = [[*chance.choices(list(CELLS), k=2), str(chance.randint(1, 3))] for _ in range(4)]
    output = "<output><outputValues><text>2, 3, 1</text></outputValues></output>"
    text = imported(table({"a": "number", "b": "integer"}, rows, hit, output))
    people = list(itertools.product([None, *range(5)], repeat=2))
    matches = [[int(r) for x, y, r in rows if CELLS[x](a) and CELLS[y](b)] for a, b in people]
    found = results(text, a=[a for a, _ in people], b=[b for _, b in people])
    assert found == list(map(POLICIES[hit], matches))


def test_a_gap_and_an_overlap_are_found(imported):
    rows = [["< 18", '"no"'], ["> 18", '"yes"'], ["[10..12]", '"yes"']]
    report = ncfair.compile(imported(table({"Age": "number"}, rows))).verify()
    assert {x.kind for x in report.checks if x.status == "fail"} >= {"total", "consistent"}


def test_a_default_takes_blanks_too(imported):
    output = '<output><defaultOutputEntry><text>"refer"</text></defaultOutputEntry></output>'
    text = imported(table({"Age": "number"}, [["< 18", '"no"']], output=output))
    assert results(text, Age=[5, 30, None]) == ["no", "refer", "refer"]


@pytest.mark.parametrize("namespace", [NAMESPACE, "http://www.omg.org/spec/DMN/20151101/dmn.xsd"])
def test_decisions_that_need_each_other_as_camunda_writes_them(imported, namespace):
    dish = table(
        {"season": "string"},
        [['"Fall"', '"Ribs"'], ['not("Fall")', '"Salad"']],
        output="<output name='desiredDish' typeRef='string'/>",
        name="dish",
    )
    drink = table(
        {"desiredDish": "string", "guests": "long"},
        [['"Ribs"', "> 2", "true"], ["", "", "false"]],
        "FIRST",
        name="drink",
        needs=["dish"],
    )
    text = imported(dish, drink, namespace=namespace)
    assert ncfair.compile(text).inputs == ("season", "guests")
    assert results(text, season=["Fall", "Fall", "May"], guests=[3, 1, 3]) == [True, False, False]


def test_structures_and_arithmetic_as_drools_writes_them(imported):
    text = imported(
        "<itemDefinition name='tApplicant'><itemComponent name='Monthly "
        "Debt'><typeRef>feel:number</typeRef>"
        "</itemComponent><itemComponent "
        "name='Born'><typeRef>date</typeRef></itemComponent></itemDefinition>"
        "<inputData name='Applicant'><variable name='Applicant' typeRef='tApplicant'/></inputData>"
        "<inputData name='Net Income'><variable name='Net Income' typeRef='number'/></inputData>"
        "<decision id='r' name='Debt Ratio'><literalExpression><text>Applicant.Monthly Debt / "
        "(Net Income - 1)</text>"
        "</literalExpression></decision>",
        table(
            {"Debt Ratio": "number", "Applicant.Born": "date"},
            [["<= 0.43", '< date("2000-01-01")', '"ok"']],
            needs=["r"],
        ),
    )
    columns = {
        "Applicant.Monthly Debt": [43, 44],
        "Net Income": [101, 101],
        "Applicant.Born": ["1990-01-01"] * 2,
    }
    assert results(text, **columns) == ["ok", None]


def test_a_row_with_no_result_gives_none(imported):
    text = imported(table({"a": "number"}, [["< 2", ""], ["< 4", "1"], ["-", "2"]], "FIRST"))
    assert results(text, a=[1, 3, 5]) == [None, 1, 2]


def test_text_stays_text(imported):
    word = 'a\\" } prove false # \\n'
    text = imported(
        table({"when": "string"}, [[f'"{word}x"', f'"{word}x"'], ["-", '"b"']], "FIRST")
    )
    assert results(text, when=['a" } prove false # \nx']) == ['a" } prove false # \nx']


@pytest.mark.parametrize(
    "cell",
    [
        "? > 3",
        "abs(a) > 1",
        "[1, 2]",
        "> 1 and < 3",
        '"a"',
        "High",
        "2 ** 3",
        "[1..",
        'duration("P1D")',
        "(" * 500 + "1",
    ],
)
def test_other_feel_is_refused_by_its_place(imported, cell):
    with pytest.raises(ncfair.DataError, match='decision "d", rule 2, input 1'):
        imported(table({"a": "number"}, [["1", "1"], [cell, "2"]]))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]><definitions>&b;</definitions>', "DOCTYPE"),
        ("<definitions>" + "<a>" * 100_000, "nested more than 100"),
        ("<definitions>" + " " * 2**25, "larger than 32 MB"),
        ("<html/>", "not DMN"),
        ("<definitions", "cannot be read as DMN"),
    ],
    ids=range(5),
)
def test_a_file_that_is_no_sound_dmn_is_refused(saved, content, said):
    with pytest.raises(ncfair.DataError, match=said):
        import_policy(str(saved(content, "p.dmn")), ReadOptions(), (), None)


@pytest.mark.parametrize("seed", range(12))
def test_only_a_table_without_a_gap_is_called_partial(imported, seed):
    chance = random.Random(seed)
    bands = [["< 1", "[1..2)", ">= 2"], ["1", "not(1)"], ["<= 5", "> 5"]]
    rows = [[*x, str(chance.randrange(3))] for x in itertools.product(*bands)]
    chance.shuffle(rows)
    text = imported(table(dict.fromkeys("abc", "number"), rows[seed % 2 :]))
    assert ("partial rule" in text) == (seed % 2 == 0)
    assert ncfair.compile(text).verify().status == ("fail" if seed % 2 else "pass")


def test_a_sum_of_no_rows_is_null_to_a_later_decision(imported):
    points = table({"a": "number"}, [["> 5", "2"], ["> 8", "4"]], "COLLECT+SUM", "<output/>", "p")
    rows = [["< 5", '"yes"'], ["-", '"no"']]
    text = imported(points, table({"p": "number"}, rows, "FIRST", needs=["p"]))
    assert results(text, a=[1, 6, 9, None]) == ["no", "yes", "no", "no"]


def test_a_table_that_an_earlier_one_reads_keeps_its_results(imported):
    inner = table({"a": "number"}, [["< 5", "1"], [">= 5", "2"]], output="<output/>", name="p")
    text = imported(table({"p": "number"}, [["1", "7"]], needs=["p"]), inner)
    assert ncfair.compile(text).verify().status == "fail"


def test_a_thousands_separator_is_refused(imported):
    with pytest.raises(ncfair.DataError, match="its comma makes a list"):
        imported(table({"a": "number"}, [["<50,000", "1"]]))
