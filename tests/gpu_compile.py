"""Compiles recorded launches for a GPU that need not be there.

Usage: python gpu_compile.py LAUNCHES CAPABILITY. It prints a line of JSON for each launch.
"""

import importlib
import json
import pickle
import re
import sys
from pathlib import Path

import triton
from triton.backends.compiler import GPUTarget


class Target:
    """All that compiling asks of a driver."""

    def __init__(self, capability):
        self.get_current_target = lambda: GPUTarget("cuda", capability, 32)
        self.get_current_device = lambda: 0
        self.get_current_stream = lambda device: 0


if __name__ == "__main__":
    triton.runtime.driver.set_active(Target(int(sys.argv[2])))
    for module, name, args, options in pickle.loads(Path(sys.argv[1]).read_bytes()):
        built = getattr(importlib.import_module(module), name).warmup(*args, grid=(1,), **options)
        found = {
            "name": name,
            "bytes": len(built.asm["cubin"]),
            "shared": built.metadata.shared,
            "target": re.search(r"\.target (\w+)", built.asm["ptx"])[1],
            "products": sorted(
                set(re.findall(r"\b(?:wg)?mma\.(?:sync|mma_async)\S+", built.asm["ptx"]))
            ),
        }
        print(json.dumps(found), flush=True)
