from __future__ import annotations

import pytest


def add_failure(item: pytest.Item, report: pytest.TestReport, text: str) -> None:
    """Fails the report, also that of an expected failure. An earlier failure stays first."""
    if report.failed:
        report.sections.append(("custody", text))
        return
    report.outcome = "failed"
    try:
        pytest.fail(text, pytrace=False)
    except pytest.fail.Exception:
        # A plain string would be missing from the summary.
        report.longrepr = item.repr_failure(pytest.ExceptionInfo.from_current())
    vars(report).pop("wasxfail", None)
