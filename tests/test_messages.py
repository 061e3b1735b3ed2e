import io
import sys
import time

import pytest

from nodelight import messages
from nodelight.messages import progress, working


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def wait_for(self, text, times):
        give_up = time.monotonic() + 60
        while self.getvalue().count(text) < times:
            assert time.monotonic() < give_up, self.getvalue()
            time.sleep(0.005)


@pytest.fixture(autouse=True)
def quick_clock(monkeypatch):
    monkeypatch.setattr(messages, "PATIENCE", 0.02)
    monkeypatch.setattr(messages, "HEARTBEAT", 0.01)


def show_on(screen, monkeypatch):
    monkeypatch.setattr(sys, "stdout", screen)
    monkeypatch.setattr(sys, "stderr", screen)
    return screen


def test_long_work_shows_the_innermost_activity_and_leaves_a_blank_line(monkeypatch):
    screen = show_on(Terminal(), monkeypatch)
    with working("reading"):
        screen.wait_for("reading: 00:", 3)
        with working("scoring"):
            screen.wait_for("scoring: 00:", 3)
        screen.wait_for("reading: 00:", screen.getvalue().count("reading") + 2)
    assert not screen.getvalue().rstrip("\r").rpartition("\r")[2].strip()


def test_a_bar_is_redrawn_while_one_of_its_steps_takes_long(monkeypatch):
    screen = show_on(Terminal(), monkeypatch)
    with working("fitting"):
        for _ in progress([1], "neighbours"):
            screen.wait_for("neighbours", 3)
    assert not screen.getvalue().rstrip("\r").rpartition("\r")[2].strip()


@pytest.mark.parametrize(("kind", "shown"), [(io.StringIO, True), (Terminal, False)])
def test_nothing_is_drawn_in_a_pipe_or_when_bars_are_off(kind, shown, monkeypatch):
    screen = show_on(kind(), monkeypatch)
    with working("reading", shown):
        time.sleep(0.1)
    assert not screen.getvalue()
