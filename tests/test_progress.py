import io
import sys
import time

import pytest

from rennet.base import progress
from rennet.base.progress import note, track, working


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setenv("RENNET_PROGRESS_AFTER", "0.02")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_TICKS", 0.01)


def wait_for(text, stream):
    end = time.monotonic() + 30
    while text not in stream.getvalue():
        assert time.monotonic() < end
        time.sleep(0.01)


def test_quick_work_says_nothing(monkeypatch, capsys):
    monkeypatch.setenv("RENNET_PROGRESS_AFTER", "600")
    with working("Fitting"):
        assert list(track(range(3), 3, "Counting")) == [0, 1, 2]
        time.sleep(0.05)
    assert capsys.readouterr() == ("", "")


def test_a_log_gets_one_early_line_for_slow_work(monkeypatch):
    monkeypatch.setattr(sys, "stderr", log := io.StringIO())
    with working("Fitting"):
        wait_for("so far", log)
        time.sleep(0.1)
    [line] = log.getvalue().splitlines()
    assert line.startswith("Fitting: ")


def test_a_log_gets_one_early_line_for_a_slow_loop(capsys):
    for _ in track(range(3), 3, "Counting"):
        time.sleep(0.03)
    assert capsys.readouterr().err == "Counting: 1 of 3\n"


def test_a_terminals_status_is_erased_before_a_note_and_after_an_error(monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    with pytest.raises(KeyError), working("Running"), working("Fitting"):
        wait_for("Fitting", screen)
        note("Half way.")
        wait_for(f"Half way.\n{progress.ERASE_LINE}Fitting", screen)
        raise KeyError
    shown = screen.getvalue()
    assert f"{progress.ERASE_LINE}\rHalf way." in shown
    assert shown.endswith(f"{progress.ERASE_LINE}\r")
    time.sleep(0.05)
    assert screen.getvalue() == shown
