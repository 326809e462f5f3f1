"""The Hermes plugin that adds the terminal backend `custody`."""

from __future__ import annotations

import hashlib
import json
import os
from typing import Any

from hermes_constants import get_hermes_home

from .hermes import DEFAULT_CWD, CustodyEnvironment

try:
    from agent.terminal_env_provider import (  # type: ignore[import-untyped]
        TerminalEnvironmentProvider,
    )
except ImportError as error:
    raise ImportError(
        "this Hermes takes no terminal backends from plugins "
        "(upgrade it, or use custody.hermes.CustodyEnvironment from Python)"
    ) from error

BACKEND = "TERMINAL_CUSTODY_BACKEND"
OPTIONS = "TERMINAL_CUSTODY_OPTIONS"
HERMES_IMAGE = "nikolaik/python-nodejs:python3.11-nodejs20"
DEFAULT_IMAGES = {
    "docker": HERMES_IMAGE,
    "daytona": HERMES_IMAGE,
    "modal": HERMES_IMAGE,
    "apptainer": f"docker://{HERMES_IMAGE}",
    "singularity": f"docker://{HERMES_IMAGE}",
}
TAKE_LIMITS = ("docker", "daytona", "modal", "vercel", "vercel_sandbox")
TAKE_PERSIST = (*TAKE_LIMITS, "apptainer", "singularity")


def chosen_backend() -> str:
    return os.environ.get(BACKEND) or "docker"


def chosen_options() -> dict[str, Any]:
    try:
        options = json.loads(os.environ.get(OPTIONS) or "{}")
    except ValueError:
        options = None
    if not isinstance(options, dict):
        raise ValueError(f'{OPTIONS} is not a JSON object (write it as {{"image": "debian"}})')
    return {name.replace("-", "_"): value for name, value in options.items()}


def default_options(backend: str, task_id: str, settings: dict[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {"image": DEFAULT_IMAGES.get(backend)}
    if backend in TAKE_LIMITS and settings.get("container_cpu"):
        options["cpus"] = f"{float(settings['container_cpu']):g}"
    if backend in TAKE_LIMITS and settings.get("container_memory"):
        options["memory"] = f"{settings['container_memory']}M"
    if backend in TAKE_PERSIST and settings.get("container_persistent"):
        # Each of Hermes' profiles has a home, and they share no files.
        owner = os.fsencode(f"{get_hermes_home()}\0{task_id}")
        options["persist"] = f"hermes-{hashlib.sha256(owner).hexdigest()[:16]}"
    return options


class CustodyProvider(TerminalEnvironmentProvider):  # type: ignore[misc]
    name = "custody"
    display_name = "custody"
    description = "Run commands in a sandbox that ends with Hermes, however Hermes ends."
    # The options can mount this machine's files, so dangerous commands still need approval.
    skip_container_guards = False
    # A sandbox made only to be described could cost money, or leave kept files.
    probe_at_prompt_build = False
    strip_env_keys = frozenset({OPTIONS})

    @property
    def is_remote(self) -> bool:
        return chosen_backend() != "local"

    @property
    def is_container(self) -> bool:
        return chosen_backend() not in ("local", "ssh")

    @property
    def default_cwd(self) -> str:
        return DEFAULT_CWD if self.is_remote else os.getcwd()

    def is_available(self) -> bool:
        return True

    def create_environment(
        self,
        *,
        cwd: str,
        timeout: int,
        task_id: str = "default",
        image: str | None = None,
        container_config: dict[str, Any] | None = None,
        **unknown: Any,
    ) -> CustodyEnvironment:
        backend, settings = chosen_backend(), container_config or {}
        return CustodyEnvironment(
            backend,
            **{
                "cwd": cwd,
                "timeout": timeout,
                "across_turns": settings.get("container_persistent", True),
                **default_options(backend, task_id, settings),
                **chosen_options(),
                **({"image": image} if image else {}),
            },
        )


def register(context: Any) -> None:
    context.register_terminal_environment_provider(CustodyProvider())
