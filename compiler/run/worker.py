"""What a runtime's process does.

It reads a `Function` and a `Job` from standard input, and answers with a `Ran` or an
exception, all pickled.
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from pycomp.compiler.backend import Job, Ran, Unavailable
from pycomp.compiler.plugins.files import import_file


class Function(NamedTuple):
    """Where a runner's function is."""

    home: str | Path
    """A module's name, or a plugin's file."""
    name: str

    def load(self) -> Callable[[Job], Ran]:
        if isinstance(self.home, str):
            return getattr(import_module(self.home), self.name)
        return getattr(import_file(self.home), self.name)


def serve() -> None:
    # the parent handles Ctrl-C, and kills this process
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # runtimes print
    jobs = os.fdopen(sys.stdin.fileno(), "rb")
    while jobs.peek(1):
        function, job = pickle.load(jobs)
        reply: Ran | Exception
        try:
            reply = function.load()(job)
            if not isinstance(reply, Ran):
                raise TypeError(f"{function.name} must return what job.timed gives")
        except Unavailable as error:
            reply = error
        except Exception as error:  # of any class, and not all of them can be pickled
            reply = RuntimeError(str(error).strip())
        pickle.dump(reply, replies)
        replies.flush()
