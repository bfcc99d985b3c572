import subprocess
import sys

SCRIPT = """
import gc, weakref
from cyclicdask.api.garbage import spare_imports

class Cycle:
    def __init__(self):
        self.me = self

spare_imports()
gc.collect()
assert gc.get_freeze_count()
cycle = weakref.ref(Cycle())
import colorsys
gc.collect()
assert cycle() is None
"""


def test_garbage_is_still_collected_once_imports_are_spared():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
