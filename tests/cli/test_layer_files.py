"""Layer files as people and spreadsheets save them."""

import json
import random
import re

import pytest

HEADER = "name,set,n,c,k,h,w,kernel,stride,padding,groups,offset_groups,mask"
TABLE = [
    HEADER.split(","),
    ["première", "a", "2", "8", "4", "10", "12", "3x1", "2", "1", "2", "4", "1"],
    ["second", "b", "1", "3", "5", "7", "9", "5", "1", "0", "1", "1", "0"],
]
FIRST = {
    "operator": "deform-conv",
    "name": "première",
    "set": "a",
    "n": 2,
    "c": 8,
    "k": 4,
    "size": [10, 12],
    "kernel": [3, 1],
    "stride": [2, 2],
    "padding": [1, 1],
    "dilation": [1, 1],
    "groups": 2,
    "offset_groups": 4,
    "mask": 1,
    "bias": 0,
}
CLEAN = "".join(",".join(row) + "\n" for row in TABLE)


def listing(cli, contents, *options, status=0):
    (cli.folder / "layers.csv").write_bytes(
        contents if isinstance(contents, bytes) else contents.encode()
    )
    process = cli("bench", "--layers=layers.csv", "--list", *options, status=status)
    return process.stderr if status else json.loads(process.stdout)


def test_clean_file(cli):
    rows = listing(cli, CLEAN)
    assert rows[0] == FIRST
    assert [row["name"] for row in rows] == ["première", "second"]


@pytest.mark.parametrize("seed", range(60))
def test_any_dialect_reads_the_same(cli, seed):
    pick = random.Random(seed)
    order = pick.sample(range(len(TABLE[0])), len(TABLE[0]))
    delimiter = pick.choice([",", ";", "\t", "|", "  "])
    cell = pick.choice(["{}", '"{}"', " {} ", ' "{}" '])
    case = pick.choice([str.lower, str.upper, str.title])
    number = pick.choice(["{}", "{}.0", "{}E+00"])
    rows = [[case(name) for name in TABLE[0]]]
    rows += [[number.format(text) if text.isdigit() else text for text in row] for row in TABLE[1:]]
    tail = pick.choice(["", delimiter])
    lines = [delimiter.join(cell.format(row[i]) for i in order) + tail for row in rows]
    lines.insert(2, pick.choice(["", " ", delimiter * 5, '# a remark, with a " in it', lines[0]]))
    lines.insert(0, pick.choice(["", 'My "layers', "Sizes n, c and k of layers", "sep=;"]))
    text = pick.choice(["\n", "\r\n", "\r"]).join(lines) + pick.choice(["", "\n\n"])
    encoding = pick.choice(["utf-8", "utf-16-le", "utf-16-be"])
    mark = pick.choice(["", "\ufeff"]) if encoding == "utf-8" else "\ufeff"
    assert listing(cli, (mark + text).encode(encoding)) == listing(cli, CLEAN)


@pytest.mark.parametrize("encoding", ["cp1252", "gbk"])
def test_bytes_that_are_not_utf8_affect_only_the_name(cli, encoding):
    rows = listing(cli, CLEAN.encode(encoding))
    assert re.fullmatch(r"premi\?+re", rows[0]["name"])
    assert rows[0] == {**FIRST, "name": rows[0]["name"]}


def test_utf16_keeps_every_character(cli):
    assert listing(cli, CLEAN.replace("second", "层🙂").encode("utf-16"))[1]["name"] == "层🙂"


def test_decimal_commas_and_unbreakable_spaces(cli):
    text = "version;n;c;h;w;kernel;groups;offset scale\n4,0;1;8;5;5;3\u00a0;2;0,5\n"
    (row,) = listing(cli, text)
    assert (row["version"], row["kernel"], row["offset_scale"]) == (4, [3, 3], 0.5)


def test_a_column_may_name_each_rows_operator(cli):
    text = "op,n,c,k,w,kernel,flops\nmax-pool,1,4,,8,2,99\nDeform-Conv,1,4,6,8,3,99\n"
    assert [row["operator"] for row in listing(cli, text)] == ["max-pool", "deform-conv"]
    assert "line 2: pooling layers have no k" in listing(cli, text.replace(",,", ",5,"), status=1)


def test_pooling_may_have_a_column_of_remarks(cli):
    assert listing(cli, "n,c,w,kernel,remark\n1,4,8,2,stem\n")[0]["operator"] == "max-pool"


def test_quoted_names_survive_json(cli):
    rows = listing(cli, CLEAN.replace("second", '"a, ""b""\n\\c"'))
    assert rows[1]["name"] == 'a, "b"\n\\c'


def test_unknown_column_draws_a_warning(cli):
    (cli.folder / "layers.csv").write_text(CLEAN.replace("stride", "strides"))
    assert 'unknown columns "strides"' in cli("bench", "--layers=layers.csv", "--list").stderr


@pytest.mark.parametrize(
    ("file", "operator"),
    [
        ("conv", "deform-conv"),
        ("conv-odd", "deform-conv"),
        ("conv-1d-3d", "deform-conv"),
        ("pool", "max-pool"),
        ("dcn", "dcn"),
        ("attention", "deform-attn"),
    ],
)
def test_columns_imply_the_operator(cli, layer_folder, file, operator):
    text = (layer_folder / f"{file}.csv").read_text()
    assert [row["operator"] for row in listing(cli, text)] == [operator] * (text.count("\n") - 1)


def test_pooling_strides_default_to_the_kernel(cli):
    assert listing(cli, "n,c,d,h,w,kernel\n1,1,8,8,8,1x2x3")[0]["stride"] == [1, 2, 3]


def test_filters_and_batch_scale(cli):
    assert [row["n"] for row in listing(cli, CLEAN, "--set=a", "--batch-scale=10")] == [20]
    assert [row["n"] for row in listing(cli, CLEAN, "--name=x,sec*", "--batch-scale=.1")] == [1]
    assert "no layer matches" in listing(cli, CLEAN, "--set=c", status=1)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "no line names the columns"),
        (HEADER, "no layer"),
        (b"PK\3\4\0\0", "not text"),
        (CLEAN.replace(",k,", ",filters,"), 'line 1: convolution layers need a column "k"'),
        (CLEAN.encode("utf-16-le"), "UTF-16 with no byte-order mark"),
        ("n,c,out_channels,h,w,kernel\n1,8,16,9,9,3\n", 'the column "out_channels" is unknown'),
        (CLEAN.replace(",k,", ",c,"), 'column "c" appears twice'),
        (CLEAN.replace("padding", "ceil"), 'no column "ceil"'),
        (CLEAN.replace(",7,", ",seven,"), 'line 3: h is "seven"'),
        (CLEAN.replace(",7,", ",7.5,"), 'h is "7.5"'),
        (CLEAN.replace(",7,", ",7.000,"), "thousands separator"),
        (CLEAN.replace(",7,", ",7,000,"), "13 cells, but this row has 14"),
        (CLEAN.replace(",7,", ",4294967303,"), 'h is "4294967303"'),
        (CLEAN.replace(",9,", ",,"), "w needs a value"),
        (CLEAN.replace("3x1,2", "3x1,0"), 'stride is "0"'),
        (CLEAN.replace("3x1", "3x1x1"), "each of the 2 axes"),
        (CLEAN.replace("2,4,1\n", "3,4,1\n"), "groups is 3, which does not divide the 8"),
        (CLEAN.replace("second", '"second'), "line 3: a quote is never closed"),
        (CLEAN.replace("second", "Total"), "line 3: this looks like a row of totals"),
        (CLEAN[:-5], "13 cells, but this row has 11"),
        (CLEAN.replace(",7,", ",2,"), "second f32 nchw"),
    ],
)
def test_mistakes_are_located(cli, contents, message):
    assert message in listing(cli, contents, status=1)
