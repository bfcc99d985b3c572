"""The share of a call's time that lies in given library calls: the evidence for what bounds a slow row.

A timer's signal samples the stack. A pattern is sought in each frame, written as `module.function: source line`.
Python takes the signal when a call returns, so it sees the time of `np.matmul`, but gives that of `@` to the next call.
`python sampling.py PATTERN ARGUMENT...` samples a command of cyclicdask, and prints the share.
"""

import collections
import contextlib
import linecache
import re
import signal
import sys
import time

INTERVAL = 7e-4
FILES = r"^cyclicdask\.store\.local\."
"""Reading, writing and syncing the store's files."""


def _stack(frame):
    while frame:
        yield frame.f_globals.get("__name__"), frame.f_code, frame.f_lineno or 0
        frame = frame.f_back


@contextlib.contextmanager
def sampled(seconds):
    """Adds the time to a counter, by stack. The signal waits for a compiled call, which thus gets all its time."""
    last = time.perf_counter()

    def sample(_, frame):
        nonlocal last
        spent = time.perf_counter() - last
        seconds[tuple(_stack(frame))] += spent
        last = time.perf_counter()
        signal.setitimer(signal.ITIMER_REAL, INTERVAL)

    signal.signal(signal.SIGALRM, sample)
    signal.setitimer(signal.ITIMER_REAL, INTERVAL)
    try:
        yield
    finally:
        signal.signal(signal.SIGALRM, lambda *_: None)  # one may still be on its way
        signal.setitimer(signal.ITIMER_REAL, 0)


def _share(seconds, pattern):
    def matches(module, code, line):
        return re.search(pattern, f"{module}.{code.co_qualname}: {linecache.getline(code.co_filename, line)}")

    inside = {frame for frame in {frame for stack in seconds for frame in stack} if matches(*frame)}
    return sum(own for stack, own in seconds.items() if inside.intersection(stack)) / seconds.total()


@contextlib.contextmanager
def _in_this_thread():
    """Tasks run where the signal can see them."""
    from cyclicdask.engine.executors import Threads, perform

    def one_by_one(_, function, items, finished):
        for index, item in enumerate(items):
            finished(index, perform(function, item))

    each, Threads.each = Threads.each, one_by_one
    try:
        yield
    finally:
        Threads.each = each


def share(pattern, function, before=None):
    """Over about half a second of calls, or one."""
    seconds, end = collections.Counter(), time.perf_counter() + 0.5
    with _in_this_thread():
        while not seconds or time.perf_counter() < end:
            if before:
                before()
            with sampled(seconds):
                function()
                while not before and time.perf_counter() < end:
                    function()
    return _share(seconds, pattern)


if __name__ == "__main__":
    pattern, seconds = sys.argv.pop(1), collections.Counter()
    with sampled(seconds), _in_this_thread(), contextlib.redirect_stdout(sys.stderr), contextlib.suppress(SystemExit):
        from cyclicdask.cli import main

        main()
    print(_share(seconds, pattern))
