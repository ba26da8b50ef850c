"""Logs are JSON for a service that nobody watches, and text for a person."""

import json
import os
import re
import subprocess
import sys
from datetime import datetime

import pytest

from tests.cli.test_process import on_a_terminal

PROGRAM = """
import logging, sys, warnings
from tidemine.cli import tidemine

with tidemine.make_context("tidemine", sys.argv[1:]) as context:
    context.invoked_subcommand = sys.argv[-1]
    context.invoke(tidemine.callback, **context.params)
logging.getLogger("tidemine.test").info("item %s", "a\\n\\x1b[2J\\x9b")
logging.getLogger("library").error("failed", exc_info=ValueError("why"))
warnings.warn("careful")
"""


def logged(*arguments, **variables):
    command = [sys.executable, "-c", PROGRAM, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    lines = done.stderr.splitlines()
    assert len(lines) == 3 and all(map(str.isprintable, lines)), done.stderr
    return lines


def test_a_service_in_a_pipe_writes_one_json_object_for_anything_that_is_logged():
    ours, theirs, warning = map(json.loads, logged("run"))
    assert datetime.fromisoformat(ours.pop("time")).tzinfo
    assert ours == {"level": "info", "logger": "tidemine.test", "message": "item a\n\x1b[2J\x9b"}
    assert theirs["exception"] == "ValueError: why"
    assert "careful" in warning["message"]


@pytest.mark.parametrize(
    ("arguments", "variable", "is_json"),
    [(["mine"], "", False), (["run"], "text", False), (["--log-format", "json", "mine"], "", True)],
)
def test_other_commands_write_text_and_either_can_be_asked_for(arguments, variable, is_json):
    assert logged(*arguments, TIDEMINE_LOG_FORMAT=variable)[0].startswith("{") == is_json


def test_a_service_on_a_terminal_writes_text(tmp_path):
    (tmp_path / "in.dat").write_text("a b\n" * 5)
    screen = on_a_terminal("demo", tmp_path / "in.dat", "--http", "off", "--seconds", 0.1)
    assert re.search(r"\d INFO running", screen)


def test_an_error_that_ends_a_service_is_a_sentence():
    command = [sys.executable, "-m", "tidemine", "run", "--input-topic", "in"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert re.fullmatch(r"Error: --window is required .*\n", done.stderr)
