"""A quick part of the quality benchmark, on our own cases, so that a change cannot quietly undo it."""

from contextlib import closing

from benchmarks import datasets, systems, tasks


def test_held_out_corrections():
    with closing(systems.DulyMemory()) as system:
        figures = tasks.corrections(system, datasets.read_lines(datasets.HELD_OUT)[::2])
    assert figures["stale memory retired at once, %"] >= 70
    assert figures["retired or offered, %"] >= 91
    assert figures["offers a case"] <= 0.5
    assert figures["cases with a true memory retired, %"] <= 2.7
    assert figures["correction in the next top two, %"] >= 80


def test_hard_corrections():
    with closing(systems.DulyMemory()) as system:
        figures = tasks.corrections(system, datasets.read_lines(datasets.HARD))
    assert figures["stale memory retired at once, %"] >= 66
    assert figures["retired or offered, %"] >= 93
    assert figures["cases with a true memory retired, %"] <= 3.2
    assert figures["cases with a true memory doubted, %"] <= 20


def test_complaints_that_contradict_nothing():
    with closing(systems.DulyMemory()) as system:
        figures = tasks.agreement(system, datasets.read_lines(datasets.AGREEMENT))
    assert figures["cases with a true memory retired, %"] <= 10


def test_a_choice_holds_for_its_occasion_only():
    with closing(systems.DulyMemory()) as system:
        tired = system.correct("mira", "I'm drowsy, bring me a drink", "No, herbal tea").created
        guests = system.correct("mira", "What shall I serve the visitors on Sunday?", "No, herbal tea").created
        assert tired != guests
        assert system.correct("mira", "I'm drowsy, bring me a drink", "No, black coffee").retired == tired
