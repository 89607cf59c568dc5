"""The machine's devices."""

import os
from ctypes import POINTER, byref, c_size_t
from dataclasses import dataclass
from weakref import WeakValueDictionary

from tilewright._isolation import isolate_drivers
from tilewright._library import DeviceInfo, Handle, check, library, text


@dataclass(frozen=True)
class Device:
    address: str  # Such as "opencl:0" or "host".
    name: str
    vendor: str
    driver_version: str
    kind: str  # "gpu", "cpu" or "other".


# A device, its number in devices(), its address, or part of its name. None means the best.
Selector = Device | int | str | None

_opened: WeakValueDictionary[tuple[str, str | None], Handle] = WeakValueDictionary()


def describe(info: DeviceInfo) -> Device:
    names = map(text, (info.address, info.name, info.vendor, info.driver_version))
    address, name, vendor, driver = names
    return Device(address, name, vendor, driver, {0: "gpu", 1: "cpu"}.get(info.kind, "other"))


def devices() -> list[Device]:
    """Every OpenCL and Vulkan device, and last the host."""
    isolate_drivers()
    count, info = c_size_t(), POINTER(DeviceInfo)()
    check(library().tw_device_count(byref(count)))
    found = []
    for index in range(count.value):
        check(library().tw_device_describe(c_size_t(index), byref(info)))
        found.append(describe(info.contents))
    return found


def spell(selector: Selector) -> str:
    """As --device takes it."""
    if isinstance(selector, Device):
        return selector.address
    return "" if selector is None else str(selector)


def identify(selector: Selector) -> Device:
    return describe(library().tw_device_get_info(open_device(selector)).contents)


def address_of(selector: Selector) -> str:
    return identify(selector).address


def is_borrower(selector: Selector) -> bool:
    """Whether its kernels work in the caller's own memory."""
    device = identify(selector)
    return device.kind == "cpu" and not device.address.startswith("vulkan")


def open_device(selector: Selector) -> Handle:
    """Models on one device share its handle, and so its threads and its buffers."""
    key = (spell(selector), os.environ.get("TILEWRIGHT_DEVICE"))
    if (key[0] or key[1]) != "host":
        isolate_drivers()
    return _opened.get(key) or _opened.setdefault(key, Handle("device", "open", key[0].encode()))
