"""The chat example's page, with a tiny model whose tokens are letters."""

import json
import os
import shutil
import string
import subprocess
from pathlib import Path

import numpy as np
import pytest

from pycomp.compiler import api
from tests.decoders.models import VOCABULARY, decoder, expected_logits, steps
from tests.support import compiled

EXAMPLE = Path(__file__).parents[2] / "examples/chat"
LETTERS = f"<>/:{string.ascii_letters}"[:VOCABULARY]
TEMPLATE = "{% for m in messages %}{{ m.role[0] }}:{{ m.content }}/{% endfor %}a:"
POSITIONS = 64


def copy_of_the_page(folder):
    made = shutil.ignore_patterns("out", "model", "node_modules")
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=made)


def likeliest(proto, text, end=None):
    """What onnxruntime goes on with, until `end` or the last position."""
    answer = ""
    while len(text + answer) < POSITIONS:
        ids = np.array([list(map(LETTERS.index, text + answer))])
        feed = next(steps([ids.size])) | {"input_ids": ids}
        if (letter := LETTERS[expected_logits(proto, [feed])[0].argmax()]) == end:
            break
        answer += letter
    return answer


def test_a_conversation_goes_as_on_onnxruntime(site, tmp_path):
    from playwright.sync_api import expect
    from tokenizers import Tokenizer, decoders, models

    copy_of_the_page(tmp_path)
    try:
        subprocess.run(["npm", "install", "--silent", "--no-audit"], cwd=tmp_path, check=True)
    except (OSError, subprocess.CalledProcessError) as why:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(why))
    proto, out = (
        decoder("products", edit=lambda t: t.replace("Add(x1, ", "Mul(x1, ")),
        tmp_path / "out",
    )
    api.write(compiled(proto, "onnx-to-webnn", decoder=True), out)
    unended = likeliest(proto, "u:<b>hi/a:")
    end = list(dict.fromkeys(unended))[4]
    tokenizer = Tokenizer(models.BPE({letter: id for id, letter in enumerate(LETTERS)}, []))
    tokenizer.decoder = decoders.Fuse()
    tokenizer.save(str(out / "tokenizer.json"))
    (out / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE}))
    (out / "generation_config.json").write_text(json.dumps({"eos_token_id": LETTERS.index(end)}))

    page = site.page
    page.goto(site.url(tmp_path / "index.html") + "?temperature=0")

    def ask(question):
        page.get_by_label("Your message").fill(question)
        page.get_by_role("button", name="Send").click()
        expect(page.get_by_role("button", name="Send")).to_be_enabled(timeout=60_000)
        return page.locator("li").all_inner_texts()

    first = unended[: unended.index(end)]
    assert ask("<b>hi") == ["<b>hi", first]
    assert ask("more")[2:] == ["more", likeliest(proto, f"u:<b>hi/a:{first}/u:more/a:", end)]
    assert len(ask("x" * POSITIONS)) == 4
    expect(page.locator("#status")).to_contain_text(f"reads {POSITIONS} tokens at most")
    page.get_by_role("button", name="New chat").click()
    assert ask("<b>hi") == ["<b>hi", first]


def test_the_page_says_which_step_is_missing(site, tmp_path):
    from playwright.sync_api import expect

    copy_of_the_page(tmp_path)
    site.page.goto(site.url(tmp_path / "index.html"))
    expect(site.page.locator("#remedy")).to_contain_text("python chat.py --target webnn")
