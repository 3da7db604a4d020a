import sys
from pathlib import Path
from textwrap import dedent

import pytest

from tests.text.command import pycomp


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Work in an empty folder. Gives a function that writes a file there."""
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text))
        return path

    yield write
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def command(capsys):
    """Run pycomp, and give its status and all that it said."""
    return lambda *arguments: (pycomp(*arguments), "".join(capsys.readouterr()))
