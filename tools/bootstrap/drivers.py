"""The drivers that are tested, and the variables under which a program sees only one of them.

As a program, it prints the names that its arguments stand for: drivers, `debian` or `extra`.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

from bootstrap import conda

HIDDEN = "/no/drivers/here"


@dataclass(frozen=True)
class Driver:
    emit: str  # The format that it is there to test.
    manifest: str = ""  # A pattern for the loader's file that names it, if it runs on a CPU.
    package: str | None = None  # A key of conda.PACKAGES, or None for Debian's.

    def variables(self) -> dict[str, str] | None:
        """None if the driver is not there, and cannot be installed."""
        found = {"OCL_ICD_VENDORS": HIDDEN, "VK_DRIVER_FILES": HIDDEN, "TILEWRIGHT_DEVICE": "0"}
        # Khronos's loader takes these as well as the folder's.
        found["OCL_ICD_FILENAMES"] = HIDDEN
        if self.emit == "host":
            return found
        if not self.manifest:
            api = "VK_" if self.emit == "vulkan-spirv" else "OCL_"
            return {name: value for name, value in found.items() if not name.startswith(api)}
        root = conda.install(self.package) if self.package else Path("/")
        manifest = min(root.glob(self.manifest), default=None) if root else None
        if not root or not manifest:
            return None
        if self.package:
            # The system's is too old for Intel's runtime, and a program loads only one.
            found["LD_PRELOAD"] = str(root / "lib/libstdc++.so.6")
        if self.emit != "vulkan-spirv":
            return found | {"OCL_ICD_VENDORS": str(manifest)}
        if self.package:
            found["VK_LAYER_PATH"] = str(root / "share/vulkan/explicit_layer.d")
            found["LD_LIBRARY_PATH"] = str(root / "lib")
        else:
            # Debian's layer predates the setting for this.
            found["VK_LAYER_ENABLES"] = (
                "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"
            )
        return found | {
            "VK_DRIVER_FILES": str(manifest),
            "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
            "VK_LAYER_SETTINGS_PATH": str(Path(__file__).with_name("vk_layer_settings.txt")),
        }


ON_CPU = {
    "pocl": Driver("opencl-c", "etc/OpenCL/vendors/pocl.icd"),
    "lavapipe": Driver("vulkan-spirv", "usr/share/vulkan/icd.d/lvp_icd*.json"),
    "host": Driver("host"),
    "pocl-7": Driver("opencl-spirv", "etc/OpenCL/vendors/pocl.icd", "pocl"),
    "intel": Driver("opencl-spirv", "etc/OpenCL/vendors/intel*.icd", "intel"),
    "lavapipe-26": Driver("vulkan-spirv", "share/vulkan/icd.d/lvp_icd*.json", "lavapipe"),
}
# The first device that the API's loader offers in the user's own environment, such as a GPU.
DRIVERS = ON_CPU | {"own-opencl": Driver("opencl-c"), "own-vulkan": Driver("vulkan-spirv")}
DEBIAN = [name for name, driver in ON_CPU.items() if not driver.package]
SETS = {"debian": DEBIAN, "extra": [name for name in ON_CPU if name not in DEBIAN]}


def expand(words: list[str]) -> list[str]:
    names = [name for word in words or ON_CPU for name in SETS.get(word, [word])]
    for name in names:
        if name not in DRIVERS:
            sys.exit(f"error: no driver '{name}'; choose from {', '.join([*DRIVERS, *SETS])}")
    return names


if __name__ == "__main__":
    print(",".join(expand(sys.argv[1:])))
