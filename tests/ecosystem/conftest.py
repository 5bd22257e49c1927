"""These tests exist to run the real libraries, so one that is missing must not pass for a skip."""

import pytest


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and reporter.stats.get("skipped") and not session.exitstatus:
        reporter.write_line("\nA skip counts as a failure here: install the group `ecosystem`")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
