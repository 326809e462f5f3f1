from __future__ import annotations

import pytest


def add_failure(report: pytest.TestReport, text: str) -> None:
    """Fails the report, also that of an expected failure. An earlier failure stays first."""
    if report.failed:
        report.sections.append(("custody", text))
        return
    report.outcome = "failed"
    report.longrepr = text
    vars(report).pop("wasxfail", None)
