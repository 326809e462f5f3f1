"""From the configuration of an Inspect sandbox to a backend and its options."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped]
from inspect_ai.util import is_compose_yaml, is_dockerfile

from . import aio
from ._errors import Error

# What Inspect's Docker provider uses for a task with no configuration.
DEFAULT_IMAGE = "python:3.12-bookworm"
BUILD_TIMEOUT = "1h"
SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Config:
    backend: str
    options: dict[str, Any]
    dockerfile: Path | None = None

    @property
    def needs_folder(self) -> bool:
        """Whether commands would start in a folder that every sample shares."""
        hermes_choice = os.environ.get("TERMINAL_ENV") or "local"
        backend = hermes_choice if self.backend == "hermes" else self.backend
        return backend in ("local", "ssh") and "cwd" not in self.options


def read_config(given: object) -> Config:
    if given is None:
        given = DEFAULT_IMAGE
    if not isinstance(given, str) or is_compose_yaml(given):
        what = given if isinstance(given, str) else f"a {type(given).__name__}"
        raise ValueError(
            f"the custody sandbox cannot be configured with {what}"
            " (give an image, a Dockerfile, or a custody.yaml that names a backend)"
        )
    path = Path(given).absolute()
    if is_dockerfile(given):
        return from_settings({"dockerfile": path.name}, path)
    if path.suffix in SUFFIXES or path.is_file():
        return from_settings(yaml.safe_load(path.read_text()), path)
    return from_settings({"image": given}, path)


def from_settings(settings: object, path: Path) -> Config:
    if not isinstance(settings, dict):
        raise ValueError(f"{path} must map names to values, as in `backend: docker`")
    options = {str(name).replace("-", "_"): value for name, value in settings.items()}
    backend = str(options.pop("backend", "docker"))
    if shared := sorted({"reuse", "persist"} & set(options)):
        raise ValueError(f"{path}: with {shared[0]}, samples would share their files (remove it)")
    if backend == "docker":
        options.setdefault("network", "none")
    if "dockerfile" not in options:
        return Config(backend, options)
    if backend != "docker" or "image" in options:
        raise ValueError(f"{path}: dockerfile needs the docker backend, and no image")
    dockerfile = path.parent / options.pop("dockerfile")
    digest = hashlib.sha256(bytes(dockerfile.resolve())).hexdigest()
    return Config(backend, {**options, "image": f"custody-inspect:{digest[:16]}"}, dockerfile)


async def build_image(dockerfile: Path, tag: str) -> None:
    argv = ["docker", "build", "--quiet", "--force-rm", "--tag", tag, "--file", str(dockerfile)]
    async with aio.run([*argv, dockerfile.parent], timeout=BUILD_TIMEOUT) as build:
        await build.wait()
        if build.status != 0:
            said = f"{await build.tail()}{build.message or ''}".strip()
            raise Error(f"cannot build {dockerfile}: {said}", "failed")
