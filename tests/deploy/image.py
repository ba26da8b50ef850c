"""Follows the Dockerfile without Docker, in a folder that stands for the image's root.

It knows only the instructions that the file uses. The base image is this Python and its pip.
"""

import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path
from string import Template

from tests.deploy.tools import ROOT

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
_OURS = ("TIDEMINE_", "NUMBA_", "PYTHON", "VIRTUAL_ENV")


@dataclass
class Stage:
    files: Path
    environment: dict
    settings: dict = field(default_factory=dict)
    """The last argument of each instruction that only describes the image, such as USER."""


def stages():
    """Each stage's parent and instructions, by name. One without a name is under None."""
    text = re.sub(r"(?m)^#.*\n", "", (ROOT / "Dockerfile").read_text()).replace("\\\n", " ")
    found = {}
    for line in filter(None, text.splitlines()):
        word, rest = line.split(" ", 1)
        if word == "FROM":
            parent, _, name = rest.replace("$TARGETARCH", ARCHITECTURE).partition(" AS ")
            steps = []
            found[name or None] = parent, steps
        else:
            steps.append((word, rest))
    return found


class Builder:
    """A virtual environment cannot move, so each stage is built at `root` and then set aside."""

    def __init__(self, folder):
        self.folder, self.root = folder, folder / "root"
        self._stages, self._built = stages(), {}

    def mapped(self, text):
        return re.sub(r"(?<![\w.])/(?=opt/|usr/src/)", f"{self.root}/", text)

    def build(self, name=None):
        if name not in self._built:
            parent, steps = self._stages[name]
            base = self.build(parent) if parent in self._stages else self._python(parent)
            for source in re.findall(r"--from=(\S+)", " ".join(rest for _, rest in steps)):
                self.build(source)
            stage = replace(base, files=self.folder / f"stage-{name}")
            stage.environment, stage.settings = dict(base.environment), dict(base.settings)
            self.mount(base)
            arguments = {}
            for word, rest in steps:
                self._follow(stage, arguments, word, self.mapped(rest))
            self.root.rename(stage.files)
            self._built[name] = stage
        return self._built[name]

    def mount(self, stage):
        _copy(stage.files, self.root, os.link)

    def _follow(self, stage, arguments, word, rest):
        variables = arguments | stage.environment
        folder = Path(stage.settings.get("WORKDIR", self.root))
        folder.mkdir(parents=True, exist_ok=True)
        if word in ("ARG", "ENV"):
            pairs = shlex.split(Template(rest).substitute(variables))
            (arguments if word == "ARG" else stage.environment).update(
                pair.split("=", 1) for pair in pairs
            )
        elif word == "RUN":
            options = {"cwd": folder, "env": variables, "capture_output": True, "text": True}
            done = subprocess.run(["/bin/sh", "-c", rest], **options)
            assert done.returncode == 0, f"RUN {rest}\n{done.stdout[-2000:]}{done.stderr}"
        elif word == "COPY":
            self._copy_in(folder, *rest.split())
        else:
            assert word in ("WORKDIR", "USER", "EXPOSE", "HEALTHCHECK", "ENTRYPOINT", "CMD")
            stage.settings[word] = rest

    def _copy_in(self, folder, *words):
        *sources, target = words
        if sources[0].startswith("--from="):
            files = self._built[sources[0].removeprefix("--from=")].files
            _copy(files / Path(sources[1]).relative_to(self.root), Path(target), os.link)
            return
        sent = re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text())
        for source in sources:
            assert any(fnmatch(source, each) for each in sent), f".dockerignore hides {source}"
            name = Path(source).name if target in (".", "./") else target
            _copy(ROOT / source, folder / name, shutil.copy, "__pycache__")

    def _python(self, image):
        assert image.startswith("python:")
        empty, programs = self.folder / "empty", self.folder / "bin"
        empty.mkdir()
        programs.mkdir()
        (programs / "python").symlink_to(Path(sys.executable).resolve())
        (programs / "pip").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m pip "$@"')
        (programs / "pip").chmod(0o755)
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(_OURS)}
        return Stage(empty, inherited | {"PATH": f"{programs}:{os.defpath}"})


def words_of(stage, instruction):
    """The JSON list of an ENTRYPOINT, a CMD or a HEALTHCHECK."""
    text = stage.settings[instruction]
    return json.loads(text[text.index("[") :])


def _copy(source, target, how, *ignored):
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        ignore = shutil.ignore_patterns(*ignored)
        shutil.copytree(source, target, symlinks=True, copy_function=how, ignore=ignore)
    else:
        how(source, target)
