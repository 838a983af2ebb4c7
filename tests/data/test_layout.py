"""What reading a pool settles: its inputs, its ids and its styles."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fewlabel import Dataset, DataWarning, FewlabelError, read
from fewlabel.data.reading import Layout, read_layout
from fewlabel.data.sources import as_dataset

TEXTS = ["the kettle will not heat up", "my lamp came with no plug"]


def test_a_german_pool_decides_how_a_lone_number_is_read(file):
    pool, layout = read_layout(file("price;day\n2,5;31.01.2024\n1.400;01.02.2024\n"), Layout())
    stored = Layout(**json.loads(json.dumps(asdict(layout))))
    assert stored.styles == pool.take([0]).inputs.styles == {"price": "decimal comma", "day": "day first"}
    later = file("Price;day\n1.400;02.01.1970\n", "later.csv")
    assert read_layout(later, stored)[0].x.tolist() == [[1400, 1]]
    assert as_dataset(later, pool.inputs.schema, styles=pool.inputs.styles).x.tolist() == [[1400, 1]]
    assert read_layout(file("price;day\n1,400;1970-01-02\n"), stored)[0].x.tolist() == [[1.4, 1]]


def test_typed_numbers_have_no_style():
    frame = pd.DataFrame({"price": [1.234], "n": [2]})
    frame.to_excel("t.xlsx", index=False)
    frame.to_parquet("t.parquet")
    frame.to_json("t.jsonl", orient="records", lines=True)
    for source in (frame, "t.xlsx", "t.parquet", "t.jsonl"):
        assert read(source, styles={"price": "decimal comma"}).x.tolist() == [[1.234, 2]]
    assert read(pd.DataFrame({"price": [1.234, "2,5"]})).x.tolist() == [1.234, 2.5]


def test_a_file_that_contradicts_the_style_is_read_its_own_way(file):
    with pytest.warns(DataWarning, match="writes price with the decimal point.*had the decimal comma"):
        assert read(file("price\n1.400\n2.5\n"), styles={"price": "decimal comma"}).x.tolist() == [1.4, 2.5]
    with pytest.warns(DataWarning, match="month first"):
        assert read(file("day\n01/14/1970\n01/02/1970\n"), styles={"day": "day first"}).x.tolist() == [13, 1]


def test_a_guessed_decimal_point_is_said(file):
    with pytest.warns(DataWarning, match=r"'1\.400' in column price is read with a decimal point") as caught:
        assert read(file("price\n1.400\n7.000\n")).x.tolist() == [1.4, 7]
    assert caught[0].filename == __file__


def test_derived_ids_are_the_released_ones(file):
    table = read(file("n,kind,day,who\n1.5,Red,2024-01-31,p\n,blue,,q\n1.50,red,2024-01-31,p\n"), task="who")
    assert table.ids.tolist() == ["r963bdcb83c838e", "r2e8d711b81bcb5", "r963bdcb83c838e-2"]
    assert read(file(f"body,status\n{TEXTS[0]},open\n{TEXTS[1]},shut\n")).ids.tolist() == [
        "r7bc9aecdfd595d",
        "rb52a8493fa41ef",
    ]


def test_ids_outlast_a_changed_status(file):
    before, layout = read_layout(file(f"body,status\n{TEXTS[0]},open\n{TEXTS[1]},shut\n"), Layout())
    assert (layout.inputs, layout.hashed) == ({"body": "text", "status": "category"}, {"body": "text"})
    assert read(file(f"body,status\n{TEXTS[0]},shut\n{TEXTS[1]},shut\n")).ids.tolist() == before.ids.tolist()


@pytest.mark.parametrize("inputs", [None, ["size"]])
def test_ids_do_not_depend_on_the_filter(file, inputs):
    pool = file("site,size\nnorth,1\nsouth,1\nsouth,2\nnorth,2\n")
    ids = read(pool, inputs=inputs).ids
    assert read(pool, inputs=inputs, where="site=south").ids.tolist() == ids[1:3].tolist()
    data, _ = read_layout(pool, Layout(inputs=inputs, where=["site=south"]), narrow=False)
    assert data.ids.tolist() == ids.tolist()
    assert data.take([3, 1]).wanted.tolist() == [False, True] and read(pool).wanted.all()


def test_a_fault_in_a_row_that_is_filtered_out_does_no_harm(file):
    pool = file("site,size\nnorth,1 kg\nnorth,2 kg\nsouth,1 lb\n")
    assert read(pool, where="site=north").x.tolist() == [1, 2]
    with pytest.raises(FewlabelError, match="another unit"):
        read_layout(pool, Layout(where=["site=north"]), narrow=False)


def test_an_unknown_style(file):
    with pytest.raises(FewlabelError, match="Did you mean 'decimal comma'"):
        read(file("a\n1.400\n"), styles={"a": "decimal-comma"})


def test_conditions_that_no_row_meets_together(file):
    with pytest.raises(FewlabelError, match="has all of a=1, b=y"):
        read(file("a,b,c\n1,x,5\n2,y,6\n"), where=["a=1", "b=y"])


def test_all_usable_columns_are_inputs_and_the_rest_are_named(said):
    rows = range(120)
    frame = pd.DataFrame(
        {
            "body": [f"{TEXTS[n % 2]} {n}" for n in rows],
            "price": [n * n % 1009 for n in rows],
            "plan": ["basic", "plus"] * 60,
            "week": rows,
            "row": rows,
            "code": [f"K{n}" for n in rows],
            "orderId": [7 * n for n in rows],
            "fewshot_split": ["train", "val", "test"] * 40,
            "shop": "north",
            "note": None,
            "links": [[], [1, 2], [3]] * 40,
        }
    )
    data = read(frame)
    assert data.inputs.schema == {"body": "text", "price": "number", "plan": "category", "week": "number"}
    reasons = "row (like an id), code (like an id), orderId (like an id), fewshot_split (names the split), "
    assert reasons + "shop (constant), note (empty), links (nested)" in said()
    assert set(data.others) == set(frame) - set(data.inputs.schema)
    assert read(frame, inputs="body,row").inputs.schema == {"body": "text", "row": "number"}


def test_beside_vectors_other_columns_are_bookkeeping():
    assert read(pd.DataFrame({"v": [[0.5, 1.0], [2.0, 0.5]], "n": [1, 5]})).inputs.schema == {"v": "vector"}
    np.savez("t.npz", x=np.eye(2, dtype=int), text=TEXTS)
    assert read("t.npz").inputs.schema == {"x": "vector"}


def test_an_ignored_label_is_no_input(file):
    assert read(file("a,label\n1,x\n2,y\n"), label="").inputs.schema == {"a": "number"}


def test_an_unreadable_column_beside_a_text_is_left_out(file):
    with pytest.warns(DataWarning, match="day or the month first.*sent is not an input"):
        data = read(file(f"body,sent\n{TEXTS[0]},01/02/2024\n{TEXTS[1]},03/04/2024\n"))
    assert data.inputs.schema == {"body": "text"}


def test_our_own_columns_are_no_inputs_but_a_users_source_is(file):
    exported = file(
        "id,size,label,labelled_by,labelled_at,source,asked_because\n"
        "1,3,a,kim,2024-01-31,one.csv,it is like many items with no label\n"
        "2,4,b,lee,2024-02-01,two.csv,the model is torn between a and b\n"
    )
    assert read(exported).inputs.schema == {"size": "number"}
    assert list(read(file("size,source,confidence\n3,web,1\n4,phone,5\n")).inputs.schema) == [
        "size",
        "source",
        "confidence",
    ]


def test_predictions_are_no_labels_until_a_person_changes_them(file):
    predictions = file(
        "id,label,confidence,source,size,source (input),label_as_written\n"
        "1,a,1,labelled,3,web,a\n2,a,0.6,predicted,4,web,a\n3,b,0.5,predicted,5,phone,a\n"
    )
    assert (read(predictions).y.tolist(), list(read(predictions).inputs.schema)) == (
        ["a", None, "b"],
        ["size", "source (input)"],
    )
    assert read(predictions, inputs={"source": "category"}).x.tolist() == ["web", "web", "phone"]
    assert read(file("label,confidence,source,size\na,1,labelled,3\nb,0.6,predicted,4\n")).y.tolist() == ["a", None]


def test_sparse_items_and_a_missing_first_text():
    assert Dataset(sparse.csr_matrix(np.eye(2))).x.tolist() == [[1, 0], [0, 1]]
    assert as_dataset(sparse.coo_array(np.eye(2))).x.tolist() == [[1, 0], [0, 1]]
    for missing in (None, np.nan, pd.NA):
        assert Dataset([missing, "late"]).x.tolist() == ["", "late"]
    with pytest.raises(FewlabelError, match="limit is 10,000"):
        Dataset(sparse.csr_matrix((10**6, 10**6)))
