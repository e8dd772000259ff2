import gzip
from decimal import Decimal

import pytest

from pipelines.plane.records.contract import FileRefused
from pipelines.plane.records.readers import xml, xml_parsing
from tests.pipelines.records.conversions import converted

TABLE = {"id": "string", "total": "decimal(9,2)"}
ORDERS = """<?xml version="1.0"?>
<orders>
  <order id="007"><total>1.50</total></order>
  <order id="é &amp; 8">
    <total><![CDATA[2]]></total>
  </order>
</orders>"""
ROWS = [("007", Decimal("1.50")), ("é & 8", Decimal(2))]


def loaded(content, table=TABLE, **options):
    return converted(content, table, name="a.xml", options=options)


@pytest.mark.parametrize(
    "content",
    [
        ORDERS,
        ORDERS.replace("\n", "\r\n").encode("utf-8-sig"),
        ORDERS.encode("utf-16"),
        ORDERS.replace("?>", ' encoding="windows-1252"?>').encode("cp1252"),
        gzip.compress(ORDERS.encode()),
        ORDERS.replace("<orders>", '<!DOCTYPE orders SYSTEM "orders.dtd"><orders xmlns="urn:a">'),
        ORDERS.replace("total>", "m:Total>").replace(
            "<orders>", '<orders xmlns:m="urn:m"><made>today</made>'
        ),
    ],
)
def test_a_file_gives_the_same_rows_however_it_was_saved(content):
    assert loaded(content).rows == ROWS


def test_the_loads_encoding_overrules_the_declaration():
    content = ORDERS.replace("?>", ' encoding="UTF-8"?>').encode("cp1252")
    with pytest.raises(FileRefused, match=r"line 4.*options\.encoding"):
        loaded(content)
    assert loaded(content, encoding="cp1252").rows == ROWS


def test_a_reject_has_the_line_where_its_record_starts_whatever_the_chunks(monkeypatch):
    monkeypatch.setattr(xml_parsing, "_CHUNK", 7)
    outcome = loaded(ORDERS.replace("[2]", "[two]"))
    assert (outcome.rows, outcome.places) == (ROWS[:1], [(4, "total")])


def test_inner_elements_are_flattened_and_nil_is_not_empty():
    content = """<a xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
      <r><price currency="EUR">5</price><buyer><name/></buyer><note>a <b>bold</b> word</note></r>
      <r><buyer><name xsi:nil="true"/></buyer></r></a>"""
    table = {"price": "integer", "price_currency": "string", "buyer_name": "string", "note": "string"}
    assert loaded(content, table).rows == [(5, "EUR", "", "a bold word"), (None, None, None, None)]


def test_a_list_of_one_is_a_list_where_the_table_says_so():
    content = '<a><r><tag>x</tag><lines><line sku="01"><n>2</n></line></lines></r><r><lines/></r></a>'
    table = {"tag": "list<string>", "lines": "list<struct<sku string,n integer>>"}
    assert loaded(content, table).rows == [(["x"], [{"sku": "01", "n": 2}]), (None, [])]


def test_one_name_in_two_namespaces_is_two_fields():
    content = '<a xmlns:m="urn:m"><r><m:title>1</m:title></r><r><title>2</title><m:title>3</m:title></r></a>'
    assert loaded(content, {"title": "integer", "m_title": "integer"}).rows == [(None, 1), (2, 3)]


def test_a_files_only_record_is_not_mistaken_for_its_list():
    content = "<a><order><id>1</id><total>3</total><line><id>a</id></line><line><id>b</id></line></order></a>"
    assert loaded(content).rows == [("1", Decimal(3))]
    with pytest.raises(FileRefused, match="such as: order, line"):
        loaded(content, None)


def test_two_kinds_of_record_need_the_row_tag():
    content = ORDERS.replace("</orders>", '<refund id="9"><total>4</total></refund></orders>')
    with pytest.raises(FileRefused, match=r"options\.rowTag.*order, refund"):
        loaded(content)
    assert loaded(content, row_tag="refund").rows == [("9", Decimal(4))]


def test_a_misspelt_row_tag_is_refused_but_a_file_with_no_records_is_not():
    with pytest.raises(FileRefused, match=r"no element Order.*such as: order"):
        loaded(ORDERS, row_tag="Order")
    for empty in ("", '<export count="0"><orders/></export>'):
        assert loaded(empty, row_tag="order").rows == loaded(empty).rows == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY e "x">]><a><r id="&e;"/></a>', "entities are not expanded"),
        ('<!DOCTYPE a SYSTEM "a.dtd"><a><r><id>&e;</id></r></a>', "entities are not expanded"),
        ('<!DOCTYPE a SYSTEM "a.dtd"><a><r id="&e;"/></a>', "entities are not expanded"),
        (ORDERS[:-5], "line 7.*ends too early"),
        ("<a>" * 65, "more than 64 deep"),
        ('<?xml version="1.0" encoding="klingon"?><a/>', "options.encoding"),
        (f"<a>\n<r><id>{'x' * 2**20}</id></r></a>", "line 2 is longer"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_whole_is_refused_with_its_cause(content, cause, monkeypatch):
    monkeypatch.setattr(xml, "MAX_LINE", 1000)
    with pytest.raises(FileRefused, match=cause):
        loaded(content)
