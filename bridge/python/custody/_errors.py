from __future__ import annotations

from typing import Any

from .receipt import Receipt


class Error(Exception):
    """Anything that custody could not do. `code` says what, for a program to tell them apart."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code

    def __reduce__(self) -> tuple[Any, ...]:
        # The default would call __init__ with the message alone, and so break a process pool.
        return Exception.__new__, (type(self), *self.args), vars(self)


class StartError(Error):
    """The command was not executed, or the helper did not come up. It has been released."""

    def __init__(self, message: str, status: int, receipt: Receipt) -> None:
        super().__init__(message, "start_failed")
        self.status = status
        self.receipt = receipt
        self.tail = receipt["stderr"]["tail"] or ""


class SandboxLostError(Error):
    """The sandbox is gone or out of reach, so the outcome says nothing about the command."""

    def __init__(self, message: str, receipt: Receipt) -> None:
        super().__init__(message, "sandbox_lost")
        self.receipt = receipt


class UnverifiedError(Error):
    """Something might be left. The message and the receipt say what, and how to remove it."""

    def __init__(self, message: str, receipt: Receipt) -> None:
        super().__init__(message, "unverified")
        self.receipt = receipt
