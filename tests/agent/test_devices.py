"""Identity, for hardware that the tests cannot have."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clfleet_agent.devices import identify
from clfleet_proto.v1.worker_pb2 import Sighting
from tests.support.stores import driver

NO_SYSFS = Path("/nonexistent")


def seen(name="GPU", by="a", type="gpu", **fields):
    return Sighting(driver=driver(platform=by), type=type, opencl_name=name, **fields)


def names(*sightings):
    return [device.name for device in identify(sightings, NO_SYSFS)]


def test_cards_with_one_name_stay_apart():
    assert names(seen(uuid="1"), seen(uuid="2")) == ["gpu0", "gpu1"]
    assert names(seen(pci_address="0:b"), seen(pci_address="0:a")) == ["gpu1", "gpu0"]
    assert names(seen(), seen()) == ["gpu0", "gpu1"]
    assert names(seen(uuid="MIG-1", pci_address="0:a"), seen(uuid="MIG-2", pci_address="0:a")) == [
        "gpu0",
        "gpu1",
    ]


def test_one_piece_of_hardware_under_two_drivers_is_one_device():
    assert names(seen("pthread-zen", "a", "cpu"), seen("AMD EPYC", "b", "cpu")) == ["cpu0", "cpu0"]
    assert names(
        seen("X", "a", pci_address="0:a"), seen("Y", "b", uuid="1", pci_address="0:a")
    ) == ["gpu0", "gpu0"]


def test_a_card_keeps_its_identity_across_drivers_and_loses_it_when_swapped(tmp_path):
    def device(name, product):
        folder = tmp_path / "sys/bus/pci/devices/0:a"
        folder.mkdir(parents=True, exist_ok=True)
        for file, text in (("vendor", "0x1002"), ("device", product), ("revision", "0x02")):
            (folder / file).write_text(text)
        return identify([seen(name, pci_address="0:a")], tmp_path)[0]

    rocm = device("gfx906:sramecc+:xnack-", "0x66a1")
    assert (rocm.model, rocm.model_id) == ("gfx906 (1002:66a1:02)", "1002:66a1:02")
    assert device("Radeon (radeonsi, DRM 3.64, 7.0.5)", "0x66a1").locator == rocm.locator
    assert device("gfx906", "0x66af").locator != rocm.locator


@pytest.mark.parametrize(
    "spellings",
    [
        (
            "AMD OLAND (DRM 2.50.0, 5.9.12, LLVM 11.0.0)",
            "AMD OLAND (DRM 2.51.0, 6.1.0, LLVM 15.0.6)",
        ),
        ("gfx906", "gfx906+sram-ecc", "gfx906:sramecc+:xnack-"),
    ],
)
def test_a_name_that_changes_with_the_driver_is_one_model(spellings):
    assert len({identify([seen(name)], NO_SYSFS)[0].locator for name in spellings}) == 1


def test_nvidias_old_and_new_names_are_one_model():
    old, new = identify(
        [seen("GeForce RTX 2080", uuid="1"), seen("NVIDIA GeForce RTX 2080", uuid="2")]
    )
    assert old.model == new.model == "NVIDIA GeForce RTX 2080"


@given(
    st.permutations(
        [
            seen("X", by, uuid=f"u{n}" * (by == "a"), pci_address=f"0:{n}")
            for by in "ab"
            for n in range(3)
        ]
    )
)
def test_the_order_of_listing_changes_nothing(sightings):
    for sighting, device in zip(sightings, identify(sightings, NO_SYSFS), strict=True):
        number = sighting.pci_address[-1]
        assert (device.name, device.locator) == (f"gpu{number}", f"uuid:u{number}")
