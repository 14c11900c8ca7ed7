from kerasssl import progress


def test_a_log_gets_few_lines_and_resumed_work_sets_no_pace(monkeypatch, capsys):
    clock = iter(range(100))
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": clock.__next__}))
    with progress.progress("Embedding", 1060, completed=1000) as advance:
        for _ in range(60):
            advance(note="[ok]")
    assert capsys.readouterr().err.splitlines() == [
        "Embedding: 1,005/1,060, 0:00:55 left  [ok]",
        "Embedding: 1,035/1,060, 0:00:25 left  [ok]",
    ]


def test_the_time_to_compile_sets_no_pace(monkeypatch, capsys):
    clock = iter([0, 60, 61])
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": clock.__next__}))
    with progress.progress("Training", 12) as advance:
        advance()
        advance()
    assert capsys.readouterr().err == "Training: 2/12, 0:00:10 left\n"


def test_a_terminal_gets_a_bar(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert list(progress.track("abc", "[Reading]")) == ["a", "b", "c"]
    shown = capsys.readouterr()
    assert "[Reading]" in shown.err and "3/3" in shown.err and not shown.out
