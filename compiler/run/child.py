"""The processes in which runtimes run, since a runtime may die on a bad model."""

import atexit
import pickle
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from importlib import import_module

from pycomp.compiler.backend import Job, Ran, Runner, Unavailable
from pycomp.compiler.plugins.files import file_of, place_of
from pycomp.compiler.run.worker import Function
from pycomp.dialects.core import CompileError, Diagnostic

TIMEOUT_SECONDS = 900
_LOG_LINES = 6


class MissingRuntime(CompileError):
    def __init__(self, message: str, hint: str) -> None:
        super().__init__(Diagnostic(message, hint=hint, code="missing-runtime"))


class RuntimeFailure(CompileError):
    """The runtime rejected the files, died, or gave arrays that do not fit the interface file."""

    def __init__(self, runner: Runner, why: str) -> None:
        super().__init__(Diagnostic(f"{runner.title} failed: {why}", code="runtime"))


class _Child:
    """A process that serves one runtime until this one ends."""

    def __init__(self) -> None:
        self.log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (closed with the process)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", "from pycomp.compiler.run.worker import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
        )

    def ask(self, function: Function, job: Job) -> Ran | Exception:
        assert self.process.stdin and self.process.stdout
        self.log.truncate(0)
        watchdog = threading.Timer(TIMEOUT_SECONDS, self.process.kill)
        watchdog.start()
        try:
            pickle.dump((function, job), self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self.process.wait()
            late = watchdog.finished.wait(0.1)
            return RuntimeError(
                f"it took over {TIMEOUT_SECONDS} seconds" if late else f"it died (status {status})"
            )
        except BaseException:  # after Ctrl-C, a late reply would be mistaken for the next job's
            self.close()
            raise
        finally:
            watchdog.cancel()

    def last_words(self) -> list[str]:
        self.log.seek(0)
        return self.log.read().decode(errors="replace").splitlines()[-_LOG_LINES:]

    def close(self) -> None:
        self.process.kill()
        with suppress(OSError), self.log, self.process:
            pass


_children: dict[Function, _Child] = {}
_one_at_a_time = threading.Lock()


def submit(runner: Runner, job: Job) -> Ran:
    function = _function_of(runner)
    with _one_at_a_time:
        if (child := _children.get(function)) is None or child.process.poll() is not None:
            if child:
                child.close()
            child = _children[function] = _Child()
        reply = child.ask(function, job)
        if isinstance(reply, Unavailable):
            raise MissingRuntime(*reply.args)
        if isinstance(reply, Exception):
            raise RuntimeFailure(runner, "\n  ".join([str(reply), *child.last_words()]))
        return reply


def _function_of(runner: Runner) -> Function:
    if isinstance(runner.run, str):
        module, _, name = runner.run.partition(":")
    else:
        module, name = runner.run.__module__, runner.run.__qualname__
    if module.startswith("pycomp."):
        return Function(module, name)
    try:  # the child may not have a plugin's folder on its path
        home = import_module(module)
    except ImportError as error:
        raise RuntimeFailure(runner, str(error)) from None
    return Function((place_of(home) and file_of(home)) or module, name)


@atexit.register
def stop_runtimes() -> None:
    """End the child processes. The next run starts its own again."""
    while _children:
        _children.popitem()[1].close()
