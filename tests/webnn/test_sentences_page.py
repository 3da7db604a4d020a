"""The example that embeds sentences, set up as its README says, with the published model."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import pycomp
from pycomp.compiler.run import runtimes

EXAMPLE = Path(__file__).parents[2] / "examples/sentences"
MODEL = "Xenova/all-MiniLM-L6-v2"
FILES = ("onnx/model.onnx", "tokenizer.json", "tokenizer_config.json")
OTHERS = ["Stocks fell sharply.", "<b>A small cat</b> naps on the couch, près de la fenêtre."]


def copy_of_the_page(folder):
    made = shutil.ignore_patterns("out", "model", "node_modules")
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=made)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    copy_of_the_page(folder := tmp_path_factory.mktemp("sentences"))
    (folder / "model/onnx").mkdir(parents=True)
    try:
        from huggingface_hub import hf_hub_download

        for name in FILES:
            shutil.copy(hf_hub_download(MODEL, name), folder / "model" / name)
        subprocess.run(["npm", "install", "--silent", "--no-audit"], cwd=folder, check=True)
    except (ImportError, OSError, subprocess.CalledProcessError) as why:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(why))
    pycomp.compile(folder / "model/onnx/model.onnx", "onnx-to-webnn", folder / "out")
    return folder


def embedding(folder, sentence):
    """By onnxruntime, and the tokenizer's Rust original."""
    tokenizer = pytest.importorskip("tokenizers").Tokenizer.from_file(
        str(folder / "model/tokenizer.json")
    )
    tokenizer.no_padding()
    tokenizer.enable_truncation(512)
    ids = np.array([tokenizer.encode(sentence).ids])
    inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
    mean = runtimes.run_onnx(folder / "model/onnx/model.onnx", inputs).outputs[0][0].mean(0)
    return mean / np.linalg.norm(mean), ids.size


def test_sentences_of_any_length_are_ranked_as_by_onnxruntime(folder, site):
    from playwright.sync_api import expect

    page, others = site.page, {each: embedding(folder, each)[0] for each in OTHERS}
    page.goto(site.url(folder / "index.html"))
    expect(page.locator("li").first).to_contain_text("Knead the dough", timeout=120_000)
    page.get_by_label("Others, one").fill("\n".join(OTHERS))
    for sentence in ("A kitten sleeps.", "", "The market crashed today. " * 200):
        vector, tokens = embedding(folder, sentence)
        page.get_by_label("Your sentence").fill(sentence)
        page.get_by_role("button").click()
        expect(page.locator("#status")).to_contain_text(f"has {tokens} tokens", timeout=120_000)
        likeness = {each: vector @ others[each] for each in OTHERS}
        ranked = sorted(OTHERS, key=likeness.get, reverse=True)
        assert page.locator("li span").all_inner_texts() == ranked
        shown = list(map(float, page.locator("li output").all_inner_texts()))
        assert shown == pytest.approx([likeness[each] for each in ranked], abs=1e-3)


def test_the_page_says_which_step_is_missing(site, tmp_path):
    from playwright.sync_api import expect

    copy_of_the_page(tmp_path)
    site.page.goto(site.url(tmp_path / "index.html"))
    expect(site.page.locator("#remedy")).to_contain_text(f"hf download {MODEL}")
