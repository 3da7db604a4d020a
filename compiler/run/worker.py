"""The child process in which a runtime runs, since a runtime may die on a bad model.

It reads a runner's function and a `Job` from standard input, and answers with a `Ran` or an
exception, all pickled.
"""

import os
import pickle
import pkgutil
import signal
import sys

from pycomp.compiler.backend import Ran, Unavailable


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends us
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # runtimes print
    jobs = os.fdopen(sys.stdin.fileno(), "rb")
    while jobs.peek(1):
        function, job = pickle.load(jobs)
        reply: Ran | Exception
        try:
            reply = pkgutil.resolve_name(function)(job)
        except Unavailable as error:
            reply = error
        except Exception as error:  # of any class, and not all of them can be pickled
            reply = RuntimeError(str(error).strip())
        pickle.dump(reply, replies)
        replies.flush()
