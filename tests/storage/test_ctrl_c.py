"""Ctrl-C while the main thread waits for a server leaves the network's thread working."""

import sys

import pytest

from ..support import run_script


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signals")
def test_at_many_seeded_points(http, rec, tmp_path):
    source = """
        import signal, sys
        from tests.loading.executors.ctrl_c import fetching
        signal.signal(signal.SIGINT, signal.default_int_handler)
        fetching(sys.argv[1], 150)
    """
    assert "KeyboardInterrupt" not in run_script(tmp_path, source, http.put(rec))[1]
