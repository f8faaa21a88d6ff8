from hypothesis import given
from hypothesis import strategies as st

from clfleet_proto.identity import device_id, driver_id, driver_names, named_host_id
from tests.support.stores import driver


def test_the_formulas_that_stored_history_depends_on():
    assert named_host_id("Node7") == named_host_id("node7") == "f709b3b08b2f345b"
    assert device_id("ab", "uuid:GPU-1") == "95144c621d3d5f50"
    assert driver_id(driver(parts={"libcuda.so": "build-id:12"})) == "ef083daa42fcf471"


@given(st.lists(st.tuples(st.text(max_size=3), st.text(max_size=3)), unique=True))
def test_no_two_hosts_share_a_device(pairs):
    assert len({device_id(*pair) for pair in pairs}) == len(pairs)


def test_a_driver_is_its_libraries_and_not_their_names_or_its_label():
    original = driver_id(driver(parts={"liba.so.1": "x"}))
    assert driver_id(driver(parts={"moved.so": "x"}, label="nightly")) == original
    assert driver_id(driver(parts={"liba.so.1": "y"})) != original
    assert driver_id(driver("550.1", parts={"liba.so.1": "x"})) != original


def test_only_drivers_that_share_a_name_get_a_hash():
    twins = [driver("3614", parts={"lib": build}) for build in "ab"]
    names = driver_names([*twins, twins[0], driver("3700"), driver("1", label="nightly")])
    assert list(names.values()) == [*(f"3614#{driver_id(d)[:6]}" for d in twins), "3700", "nightly"]
