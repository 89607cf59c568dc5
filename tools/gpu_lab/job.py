"""The process of one job, which a driver may crash and the end of a part may kill."""

import importlib
import json
import sys
from pathlib import Path

from gpu_lab.kit import JobError, Kit


def main() -> None:
    order = json.loads(sys.argv[1])
    kit = Kit(Path(order["kit"]), Path(order["work"]))
    kit.use_machine(alone=False)
    # The wheel's Python package.
    sys.path.insert(0, str(kit.own))
    module, name = order["function"].split(".")
    function = getattr(importlib.import_module(f"gpu_lab.{module}"), name)
    try:
        result = function(kit, **order["arguments"])
    except JobError as error:
        result = {"faults": [str(error)]}
    Path(order["result"]).write_text(json.dumps(result | {"warnings": sorted({*kit.warnings})}))


if __name__ == "__main__":
    main()
