"""The commands that give a table.

pandas is imported only when one is called, so that the command line starts quickly.
"""

from __future__ import annotations

import io
import os
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias, TypedDict

from . import _native
from ._black_box import BlackBox
from ._traces import sources
from .errors import ResultWarning, SettingError, SweepError, UsageError

if TYPE_CHECKING:
    import pandas as pd
    from typing_extensions import Unpack

    from ._traces import Trace

Path: TypeAlias = str | os.PathLike[str]
Settings: TypeAlias = Mapping[str, object]


class Flags(TypedDict, total=False):
    """The command line's flags that stand for a setting."""

    machine: str
    size: int | str
    llc: int | str
    map: str
    warmup: int | str
    limit: int | str
    timing: bool
    seed: int
    jobs: int
    max_memory: int | str


_KEYS_OF_FLAGS = {"size": "memory.size", "llc": "llc.size"}
# These stay text even if they look like numbers.
_TEXT_COLUMNS = ("scheme", "source", "trace", "benchmark")


def replay(
    trace: Trace | list[Trace],
    scheme: str | Sequence[str] | None = None,
    *,
    settings: Settings | None = None,
    config: Path | None = None,
    format: str | None = None,
    columns: str | None = None,
    shared: bool = False,
    recovery: bool | None = None,
    per_core: bool | None = None,
    **flags: Unpack[Flags],
) -> pd.DataFrame:
    """Run a trace through secure memory, check every read, and give a row for each scheme.

    `trace` is a path, "workload:NAME", a DataFrame with the columns of a CSV trace, a pair of
    arrays `(address, is_write)` or an `Arrays`. A list of those is the cores of one machine.
    `scheme` is one or more names from `sealmem schemes`, and is "sgx" by default. `settings` takes
    the keys of `sealmem settings`. The other arguments are the flags of `sealmem replay`, such as
    `machine="ddr4"` or `limit="1M"`.

    The columns are those of `sealmem replay --csv`. A violation or a mismatch is a result and no
    exception. `attrs["report"]` has the command's text, and `attrs["notes"]` what it assumed.
    """
    values = _values(settings, flags, scheme=scheme, recovery=recovery, per_core=per_core)
    return _frame(_native.replay(sources(trace, format, columns, shared), config, values))


def sweep(
    plan: Path | Settings,
    out: Path | None = None,
    *,
    baseline: str | None = None,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Cross traces, schemes and settings, and give a row for each run.

    `plan` is a TOML file like that of `sealmem sweep example`, or a dict with the same keys, whose
    paths start from the current folder. The results are saved in the folder `out`, if one is
    given, and a second call does only the runs that it lacks. Without it, Ctrl-C loses them.

    The columns are those of `sealmem sweep merge --csv`, and `attrs["report"]` has the table of
    means. If a run gives no result, this raises `SweepError` once the others are done.
    """
    import tomli_w

    text = None
    if isinstance(plan, Mapping):
        try:
            text = tomli_w.dumps({key: _plain(value) for key, value in plan.items()})
        except TypeError as cause:
            raise SettingError(f"a plan holds only paths, names and numbers: {cause}") from None
        plan = "the plan"
    with tempfile.TemporaryDirectory(prefix="sealmem-") as scratch:
        table = _native.sweep(
            {
                "plan": plan,
                "text": text,
                "out": scratch if out is None else out,
                "baseline": baseline,
                "jobs": _count("jobs", jobs),
                "library": _native.__file__,
            }
        )
    frame = _frame(table)
    if table["errors"]:
        error = SweepError("some runs failed: " + "; ".join(table["errors"]))
        error.frame = frame
        raise error
    return frame


def crash(
    trace: Trace | list[Trace],
    scheme: str | Sequence[str] | None = None,
    *,
    points: int | None = None,
    recovery_cuts: int | None = None,
    tamper: bool = False,
    long_way: bool = False,
    settings: Settings | None = None,
    config: Path | None = None,
    format: str | None = None,
    columns: str | None = None,
    shared: bool = False,
    **flags: Unpack[Flags],
) -> pd.DataFrame:
    """Cut the power at every point of a trace, recover, and give a row for each scheme.

    With `points`, only a sample of so many is tried. With `tamper`, memory is also attacked while
    the power is off. The default scheme is "scue", and the rest is as for `replay`.

    The columns are those of `sealmem crash --csv`. `attrs["report"]` explains each scheme's first
    failure.
    """
    options = {
        "points": _count("points", points),
        "recovery_cuts": _count("recovery_cuts", recovery_cuts),
        "tamper": tamper,
        "long_way": long_way,
    }
    values = _values(settings, flags, scheme=scheme)
    return _frame(_native.crash(sources(trace, format, columns, shared), config, values, options))


def check(
    scheme: str | type[BlackBox] | Sequence[str | type[BlackBox]] | None = None,
    *,
    cases: int | None = None,
    depth: int = 3,
    time: float | None = None,
    prove: bool = False,
    save: Path | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    settings: Settings | None = None,
    config: Path | None = None,
) -> pd.DataFrame:
    """Attack schemes, and give a row for each property of each.

    `scheme` is one or more names or subclasses of `BlackBox`. The default is every scheme that is
    not marked unsound. The search makes `cases` random runs for each property, which is 3000 or as
    many as fit in `time` seconds, and tries every sequence of up to `depth` steps. `prove` also
    explores every state of a tiny machine. `save` is a folder for the counterexamples' scripts.

    The columns are those of `sealmem check --csv`. `attrs["report"]` has the story of each broken
    claim.
    """
    subjects = [] if scheme is None else _list(scheme)
    names = [subject for subject in subjects if isinstance(subject, str)]
    designs = [_design(subject) for subject in subjects if not isinstance(subject, str)]
    if scheme is not None and not subjects:
        raise SettingError("scheme is empty; name at least one, or leave it out")
    options = {
        "has_schemes": bool(names) or not designs,
        "designs": designs,
        "cases": _count("cases", cases),
        "depth": _count("depth", depth, 12),
        "seconds": time,
        "prove": prove,
        "save": save,
    }
    values = _values(settings, {}, scheme=names or None, seed=seed, jobs=jobs)
    return _frame(_native.check(config, values, options))


def _design(design: object) -> dict[str, object]:
    if not (isinstance(design, type) and issubclass(design, BlackBox)):
        raise UsageError(f"{design!r} is no design; give a subclass of BlackBox")
    size = getattr(design, "size", None)
    if not isinstance(size, int) or size <= 0 or size % 64:
        raise UsageError(f"{design.__name__}.size is {size!r}; give a multiple of 64 bytes")
    claims = None if design.claims is None else _list(design.claims)
    return {"name": design.__name__, "size": size, "claims": claims, "make": design}


def _values(settings: Settings | None, flags: Settings, **named: object) -> Settings:
    """Give every key with its value. As on the command line, `settings` overrides a flag."""
    unknown = flags.keys() - Flags.__annotations__.keys()
    if unknown:
        raise TypeError(
            f"there is no argument {min(unknown)!r}; give any other key in settings={{...}}"
        )
    given = {_KEYS_OF_FLAGS.get(flag, flag): value for flag, value in {**named, **flags}.items()}
    values = {key: _plain(value) for key, value in given.items() if value is not None}
    return values | {key: _plain(value) for key, value in (settings or {}).items()}


def _plain(value: object) -> object:
    """Turn paths, sets, `1e6`, and the arrays and numbers of numpy into what TOML has."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain(item) for item in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def _count(name: str, value: object, most: int = 2**64 - 1) -> int | None:
    value = _plain(value)
    if value is None or (isinstance(value, int) and 0 <= value <= most):
        return value
    raise SettingError(f"{name} is {value!r}; give a whole number from 0 to {most}")


def _list(value: object) -> list[object]:
    plain = _plain(value)
    return plain if isinstance(plain, list) else [plain]


def _frame(table: _native.Table) -> pd.DataFrame:
    import pandas as pd

    for warning in table["warnings"]:
        warnings.warn(warning, ResultWarning, stacklevel=3)
    frame = pd.read_csv(
        io.BytesIO(table["csv"]),
        dtype=dict.fromkeys(_TEXT_COLUMNS, str),
        # Only an empty cell is missing. pandas would also take the verdict "n/a" for one.
        keep_default_na=False,
        na_values=[""],
        low_memory=False,
    )
    frame.attrs.update(report=table["report"], notes=table["notes"])
    return frame
