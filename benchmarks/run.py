"""Print the benchmark table: `python benchmarks/run.py [FILE[:WORD...]...]`, or `make bench`."""

import compileall
import importlib
import os
import sys
import tempfile
from pathlib import Path

NAMES = [
    "main_job", "steps", "usual_sizes", "embeddings", "readers", "reports", "service", "start_up", "scale",
    "scheduling",
]  # fmt: skip

if __name__ == "__main__":
    for variable in [name for name in os.environ if name.startswith("OPENBLAS_")]:
        del os.environ[variable]  # before NumPy loads, so that both sides get its best kernels
    import harness

    import cyclicdask

    for package in (Path(cyclicdask.__file__).parent, harness.HERE):
        compileall.compile_dir(package, quiet=1)
    harness.header()
    for name, *cases in (argument.split(":") for argument in sys.argv[1:] or NAMES):
        with tempfile.TemporaryDirectory() as folder:
            importlib.import_module(name).run(Path(folder), *cases)
