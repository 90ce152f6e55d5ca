"""The daemon does not load a large library that it has no use for."""

import subprocess
import sys


def test_the_daemons_libraries_do_not_bring_in_pandas():
    code = """if True:
        import sys
        from agent.daemon.memory import block_pandas_import
        block_pandas_import()
        import agent.daemon.daemon, numpy, scipy.linalg, sqlite_utils
        print("pandas.core" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines() == ["False"]


def test_the_page_loads_neither_the_metrics_nor_the_monthly_report_until_they_are_asked_for():
    code = "import sys, agent.daemon.daemon, agent.web.server; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"prometheus_client", "agent.reports.performance.report_contents"} & set(loaded)
