"""Columns of pandas, Polars and pyarrow. test_python.py runs these against its daemon."""
import datetime
import decimal
import importlib.util
import random
import signal
import tracemalloc
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import lookupd

client = lookupd.Client()
goods, many, odd, pairs = map(client.table, ("goods", "many", "odd", "pairs"))
INTEGERS = [getattr(pa, f"{sign}int{bits}")() for sign in ("", "u") for bits in (8, 16, 32, 64)]
TEXTS = [pa.string(), pa.large_string(), pa.string_view(), pa.binary()]


@pytest.fixture(params=["with pyarrow", "without"])
def pandas_alone(request, monkeypatch):
    if request.param == "without":
        monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)


def plain(series):
    return [None if value is pd.NA or value != value else value for value in series.tolist()]


@pytest.mark.parametrize("kind", INTEGERS + TEXTS + [pa.float32(), pa.float64()], ids=str)
def test_chunks_slices_nulls_and_dictionaries(kind):
    chosen = random.Random(1)
    numbers = [chosen.choice([None, chosen.randrange(127)]) for _ in range(5000)]
    array = pa.array(numbers)
    array = (array.cast(pa.string()) if kind in TEXTS else array).cast(kind)
    expected = [n if n is None else f"v{n}" for n in numbers]
    for keys in array, array.dictionary_encode():
        found = many.lookup(keys[3:])
        found.validate(full=True)
        assert isinstance(found, pa.Array) and found.to_pylist() == expected[3:]
        found = many.lookup(pa.chunked_array([keys[:0], keys[:7], keys[7:7], keys[7:4103]]))
        assert isinstance(found, pa.ChunkedArray) and found.to_pylist() == expected[:4103]
        assert many.lookup(pa.chunked_array([], keys.type)).type == pa.large_string()


@pytest.mark.parametrize("value, kind, text", [
    (-5, pa.int8(), "-5"), (2**64 - 1, pa.uint64(), str(2**64 - 1)), (0.1, pa.float32(), "0.1"),
    (1e20, pa.float64(), str(10**20)), (True, pa.bool_(), "true"),
    (decimal.Decimal("1.5"), pa.decimal128(5, 2), "1.50"),
    (decimal.Decimal("0.1"), pa.decimal32(5, 3), "0.1"),
    (decimal.Decimal("-5"), pa.decimal128(30, 10), "-5"),
    (uuid.UUID(text := "123e4567-e89b-12d3-a456-426614174000").bytes, pa.uuid(), text),
    (datetime.date(2026, 3, 1), pa.date32(), "2026-03-01"),
    (1772359200250, pa.timestamp("ms", "Europe/Berlin"), "2026-03-01T10:00:00.25Z"),
    (-5 * 10**8, pa.timestamp("ns"), "1969-12-31T23:59:59.5"),
    (text := "longer than a short view", pa.string_view(), text)], ids=str)
def test_kinds_of_keys(value, kind, text):
    keys = pa.array([None, None, value], kind)[1:]
    assert odd.lookup(keys, default="?").to_pylist() == [None, f"<{text}>"]
    if kind != pa.float32():  # which pyarrow widens
        assert odd.lookup(list(keys), default="?") == [None, f"<{text}>"]


@pytest.mark.parametrize("kind", [pa.list_, pa.large_list, pa.list_view, pa.large_list_view])
def test_lists_of_keys(kind):
    keys = pa.array([[0], [1, None, -1], None, [], list(range(3000))], kind(pa.int32()))[1:]
    found = many.lookup(keys, default="?")
    found.validate(full=True)
    assert found.to_pylist() == [["v1", None, "?"], None, [], [f"v{n}" for n in range(3000)]]


def test_other_lists():
    assert many.lookup(pa.array([[0, 0], [1, 2], None], pa.list_(pa.int8(), 2))[1:]).to_pylist() \
        == [["v1", "v2"], None]
    nested = [[["1"], None, []], None, [["2", "x"]]]
    expected = [[["v1"], None, []], None, [["v2", None]]]
    assert many.lookup(pa.array(nested)).to_pylist() == expected
    assert many.lookup(pl.Series(nested)).to_list() == expected
    assert many.lookup(pd.Series(nested)).tolist() == expected
    assert many.lookup(pa.array(nested).to_pandas()).tolist() == expected
    assert many.lookup(pa.array([None, None])).to_pylist() == [None, None]
    assert many.lookup(np.array([1, 2])) == ["v1", "v2"]


@pytest.mark.parametrize("keys", [[], ["x"], ["3"], ["1"], ["2"], [None]], ids=str)
def test_types_do_not_depend_on_the_keys(keys, pandas_alone):
    whole = client.table("whole")
    text = pa.large_string()
    assert whole.lookup(pa.array(keys, pa.string())).schema == pa.schema({
        "name": text, "stock": pa.int64(), "price": pa.float64(), "new": pa.bool_(), "tags": text,
        "code": pa.float64()})
    assert whole.lookup(pl.Series(keys, dtype=pl.String)).dtypes == [
        pl.String, pl.Int64, pl.Float64, pl.Boolean, pl.String, pl.Float64]
    assert list(map(str, whole.lookup(pd.Series(keys, dtype=object)).dtypes)) == [
        "str", "Int64", "Float64", "boolean", "object", "Float64"]


def test_typed_values_and_defaults(pandas_alone):
    names, keys = ["stock", "price", "new", "tags"], ["1", "2", "3", "x", None]
    defaults = {"stock": 0, "price": -1, "new": True, "tags": []}
    expected = {"stock": [3, -2**63, None, 0, None], "price": [2.5, 4.0, None, -1.0, None],
                "new": [True, False, None, True, None], "tags": ['["a"]', '"b"', None, "[]", None]}
    assert goods.lookup(pa.array(keys), columns=names, default=defaults).to_pydict() == expected
    frame = goods.lookup(pd.Series(keys), columns=names, default=defaults)
    assert {name: plain(frame[name]) for name in frame} == expected | {
        "tags": [["a"], "b", None, [], None]}
    assert goods.lookup(pl.Series(["1", "x"]), column=" STOCK", default=0.5).to_list() == [3, 0.5]
    assert goods.lookup(pl.Series(["1", "x"]), column="stock", default="?").to_list() == ["3", "?"]
    assert plain(goods.lookup(pd.Series(["1", "x"]), default="")) == ["Mug", ""]
    assert plain(goods.lookup(pd.Series(["1"]), column="new", as_text=True)) == ["true"]
    with pytest.raises(TypeError, match="holds text"):
        goods.lookup(pa.array(keys), default=0)


@pytest.mark.parametrize("dtype", ["str", "string[python]", object, "category", "Int32", "float64",
                                   pd.ArrowDtype(pa.int16())], ids=str)
def test_pandas_keeps_index_and_name(dtype, pandas_alone):
    values = ["7", None, "7", "-1"] if "str" in str(dtype) else [7, None, 7, -1]
    keys = pd.Series(values, list("zzyx"), dtype, name=("a", 1))
    found = many.lookup(keys, default="?")
    assert plain(found) == ["v7", None, "v7", "?"]
    assert found.name == ("a", 1) and found.index.equals(keys.index)
    frame = many.lookup(keys, columns=["v", "id"])
    assert frame.index.equals(keys.index) and plain(frame["id"]) == ["7", None, "7", None]
    found.iloc[0] = "changed"


def test_other_shapes_of_pandas(pandas_alone):
    assert plain(many.lookup(pd.Series([1, "2", 3.0, pd.NA, pd.NaT]))) == [
        "v1", "v2", "v3", None, None]
    found = many.lookup(pd.Index([1, 2], name="n"))
    assert isinstance(found, pd.Index) and (found.name, list(found)) == ("n", ["v1", "v2"])
    stock = goods.lookup(pd.Series([1, 9]), column="stock")
    stock.iloc[1] = 5
    assert stock.tolist() == [3, 5]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["-1", "7"]), pl.Int8,
                                   pl.Int128, pl.Float64], ids=str)
def test_polars(dtype):
    keys = pl.Series("k", ["7", None, "-1"]).cast(dtype)
    found = many.lookup(pl.concat([keys, keys], rechunk=False)[1:], default="?")
    assert (found.name, found.to_list()) == ("k", [None, "?", "v7", None, "?"])
    lazy = keys.to_frame().lazy().select(pl.col("k").map_batches(many.lookup, pl.String))
    assert lazy.collect()["k"].to_list() == ["v7", None, None]


def test_composite_keys(pandas_alone):
    keys, expected = {"b": [0, 5.0, 7, None, 1], "a": ["", "US", "DE", "US", "US"]}, [
        "five", "seven", None, "?"]
    frame = pl.DataFrame(keys, strict=False)
    assert pairs.lookup(pa.table(keys)[1:], default="?").to_pylist() == expected
    assert pairs.lookup(frame[1:], default="?").to_list() == expected
    assert pairs.lookup(frame.to_struct()[1:], default="?").to_list() == expected
    assert plain(pairs.lookup(pd.DataFrame(keys)[1:], default="?")) == expected
    assert plain(pairs.lookup(pd.Series([("US", 5)]))) == ["five"]


@pytest.mark.parametrize("key", ["1", 1, 1.0])
def test_points(key, pandas_alone):
    rates = client.table("rates")
    times = pd.to_datetime(pd.Series(["2026-02-28 23:59:59.999999999", "2026-03-01", None] * 700),
                           format="ISO8601")
    keys, expected = pd.Series([key] * len(times)), ["old", "new", None] * 700
    for points in times, times.dt.date, list(times), times.to_numpy(), pl.Series(times):
        assert plain(rates.lookup(keys, at=points)) == expected
    chunked = pa.chunked_array([times[:5], times[5:]])
    assert rates.lookup(pa.table({"n": keys}), at=chunked).to_pylist() == expected
    assert rates.lookup(pl.Series([[key, key]]), at="2026-02-01").to_list() == [["old", "old"]]
    assert plain(client.table("eras").lookup(times)) == expected
    with pytest.raises(ValueError, match="one for each key"):
        rates.lookup(pa.array([key, key]), at=chunked)


def test_reverse(pandas_alone):
    colours, values = client.table("colours"), ["red", None, "x"] * 1000
    expected = [["1", "2"], None, []] * 1000
    assert colours.reverse(pa.array(values)).to_pylist() == expected
    assert colours.reverse(pl.Series(values)).to_list() == expected
    assert colours.reverse(pd.Series(values)).tolist() == expected
    assert colours.reverse(pa.array([[5.0], []])).to_pylist() == [[["3"]], []]


def test_whole_tables(pandas_alone):
    expected = {str(n): f"v{n}" for n in range(5000)}
    assert dict(many.to_polars().rows()) == expected
    assert many.to_pandas().set_index("id")["v"].to_dict() == expected
    assert goods.to_arrow(["id", "stock"]).sort_by("id")["stock"].to_pylist() == [3, -2**63, None]


def test_refusals():
    with pytest.raises(TypeError, match="cannot be a key"):
        many.lookup(pa.array([1], pa.duration("s")))
    with pytest.raises(TypeError, match="map_batches"):
        many.lookup(pl.col("k"))
    with pytest.raises(lookupd.BadRequest, match="colour"):
        many.lookup(pa.array([], pa.string()), column="colour")
    with pytest.raises(lookupd.BadRequest, match="key column"):
        pairs.lookup(pa.table({"a": ["US"]}))


def test_no_object_for_each_key_and_no_leak():
    before = pa.total_allocated_bytes()
    keys = pa.array(np.arange(50000) % 5000).cast(pa.string())
    for column in keys, pl.Series(keys), keys.to_pandas():
        many.lookup(column[:1])
        tracemalloc.start()
        assert len(many.lookup(column)) == 50000
        assert tracemalloc.get_traced_memory()[1] < 50000
        tracemalloc.stop()
    del keys, column
    assert pa.total_allocated_bytes() <= before


def test_a_long_call_is_interrupted():
    """A null array takes no memory, and this one takes many seconds."""
    def ring(*_):
        raise TimeoutError

    keys = pa.Array.from_buffers(pa.null(), 2**31, [None])
    signal.signal(signal.SIGALRM, ring)
    with pytest.raises(TimeoutError):
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        goods.lookup(keys, column="new")
    assert goods["1"] == "Mug"
