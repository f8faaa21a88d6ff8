import json
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clfleet_proto import globs, joinstring, membership
from clfleet_proto.addresses import Address
from clfleet_proto.errors import BadInput
from clfleet_proto.sizes import size_name, size_of
from clfleet_proto.v1.fleet_pb2 import Access, Membership

accesses = st.builds(Access, address=st.text(), authority=st.binary(min_size=1), secret=st.text())


@given(accesses, st.sampled_from(["{}", " {}\r\n", "'{}'", "`{}`", "\u201c{}\u201d", "\ufeff{}"]))
def test_a_join_string_survives_mail_and_chat(access, wrapping):
    lines = "\n".join(textwrap.wrap(joinstring.encode(access), 20, break_on_hyphens=False))
    assert joinstring.decode(wrapping.format(lines)) == access


@given(accesses, st.data())
def test_a_mistyped_join_string_never_reads_as_another(access, data):
    text = joinstring.encode(access)
    at = data.draw(st.integers(0, len(text) - 1))
    typo = (
        text[:at]
        + data.draw(st.text(max_size=2))
        + data.draw(st.sampled_from(["", text[at + 1 :]]))
    )
    try:
        assert joinstring.decode(typo) == access
    except BadInput as error:
        assert "join string" in str(error)


@pytest.mark.parametrize("stray", ["+", "/", ">", "=", "\u200b"])
def test_a_stray_mark_in_a_join_string_is_skipped(stray):
    access = Access(address="lab:7470", authority=bytes(range(256)), secret="s")
    text = joinstring.encode(access)
    assert joinstring.decode(text[:41] + stray + text[41:]) == access


def test_a_credential_reads_back_whatever_letters_its_base64_has(tmp_path):
    saved = Membership(access=Access(address="a+b/c", authority=bytes(range(256)), secret="+/"))
    membership.save(saved, file := tmp_path / "credential.json")
    assert {"+", "/"} < set(json.loads(file.read_text())["access"]["authority"])
    assert membership.load(file) == saved


@pytest.mark.parametrize("text", [b"", b"\xff", b"{", b"{}", b"[]", b"null", b'{"access": 3}'])
def test_a_damaged_credential_is_named(tmp_path, text):
    (file := tmp_path / "credential.json").write_bytes(text)
    with pytest.raises(BadInput, match=r"credential\.json is damaged"):
        membership.load(file)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("lab:1", ("lab", 1)),
        ("lab", ("lab", 7470)),
        (":9", ("::", 9)),
        ("[fe80::1]:2", ("fe80::1", 2)),
        ("10.0.0.1:0", ("10.0.0.1", 0)),
    ],
)
def test_addresses(text, expected):
    assert Address.parse(text) == expected
    assert Address.parse(str(Address.parse(text))) == expected


@pytest.mark.parametrize(
    "text", ["", "7470", "lab:x", "lab:99999", "http://lab:1", "a b:1", "a..b", "::1"]
)
def test_what_is_no_address(text):
    with pytest.raises(BadInput, match="HOST:PORT"):
        Address.parse(text)


@given(st.text().map(str.strip))
def test_a_name_matches_itself(name):
    assert globs.matches(name, name)


def test_an_unmatched_pattern_gets_a_hint():
    names = ["memory.read", "NVIDIA H100 80GB"]
    assert globs.choose("thing", ["MEMORY.*"], names, "help") == {"memory.read"}
    with pytest.raises(BadInput, match=r"try 'memory\.read'"):
        globs.choose("thing", ["memory.*", "memory.raed"], names, "help")
    with pytest.raises(BadInput, match=r"try '\*h100\*'"):
        globs.choose("thing", ["h100"], names, "help")


@given(st.integers(1, 2**20), st.sampled_from([1, 2**10, 2**20]))
def test_sizes_read_back(count, unit):
    assert size_of(size_name(count * unit)) == count * unit
