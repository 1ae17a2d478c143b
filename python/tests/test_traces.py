"""Arrays and DataFrames are the traces that files with the same accesses are."""

import numpy as np
import pandas as pd
import pytest

import sealmem

COUNT = 2000


def accesses(**more: object) -> pd.DataFrame:
    generator = np.random.default_rng(0)
    addresses = 64 * generator.integers(0, 5000, COUNT)
    return pd.DataFrame({"address": addresses, "is_write": generator.random(COUNT) < 0.3, **more})


def figures(trace: object) -> dict[str, object]:
    return sealmem.replay(trace).drop(columns=["source", "format"]).dropna(axis=1).to_dict()


@pytest.mark.parametrize(
    "more", [{}, {"gap": np.arange(COUNT) % 90}, {"cycle": np.arange(COUNT) * 400}, {"size": 8}]
)
def test_every_form_gives_the_figures_of_the_file(more: dict[str, object]) -> None:
    table = accesses(**more)
    table.to_csv("trace.csv")
    from_file = figures("trace.csv")
    assert figures(table) == from_file
    assert figures(table.set_index("address")) == from_file
    assert figures(sealmem.Arrays(**table)) == from_file
    assert (figures((table.address, table.is_write)) == from_file) == (not more)
    # Small accesses have met no cache yet.
    assert ("llc_bytes" in from_file) == ("size" in more)


def test_the_layout_of_an_array_does_not_matter() -> None:
    table = accesses()
    big_endian = np.repeat(table.address.to_numpy(), 2).astype(">u4")[::2]
    assert figures((big_endian, table.is_write.astype(int).tolist())) == figures(table)


def test_a_column_that_is_not_read_is_a_warning() -> None:
    with pytest.warns(sealmem.ResultWarning, match="colour"):
        sealmem.replay(accesses(colour="red"))


@pytest.mark.parametrize(
    ("trace", "words"),
    [
        (np.arange(4), "pair of arrays"),
        (([0.0, 64.0], [0, 1]), "integers"),
        (([0, -64], [0, 1]), "negative at index 1"),
        (([0, 64], ["R", "W"]), "is_write"),
        (([0, 64], [0, 2]), "is_write"),
        (([0, 64], [True]), "2 addresses and 1 directions"),
        (([], []), "no accesses"),
        (sealmem.Arrays([0, 64], [0, 1], size=[8, 0]), "size at index 1"),
        (sealmem.Arrays([0, 64], [0, 1], cycle=[8, 7]), "cycle at index 1"),
        (sealmem.Arrays([0], [0], gap=[1], cycle=[1]), "both gaps and cycles"),
        (pd.DataFrame({"address": [0, 64]}), "reads from writes"),
    ],
)
def test_a_trace_that_could_be_misread_is_refused(trace: object, words: str) -> None:
    with pytest.raises(sealmem.TraceError, match=words):
        sealmem.replay(trace)
