"""What the app keeps outside its stores. None of it is a value, a position or a secret."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from demo_app.logic.host import DATA, write_file
from hushcount import Metric, Plan, errors

_SETTINGS, _PLAN = "settings.json", "plan.json"


@dataclass(frozen=True)
class Settings:
    asked: bool = False
    """Whether the consent screen has had an answer. The answer itself is in the store."""
    collector: str = "http://127.0.0.1:8000/v1/reports"
    metric: str = ""

    @classmethod
    def load(cls, folder: Path) -> "Settings":
        try:
            settings = cls(**json.loads((folder / _SETTINGS).read_bytes()))
        except (OSError, ValueError, TypeError):
            return cls()
        sound = isinstance(settings.collector, str) and isinstance(settings.metric, str)
        return settings if sound else cls()

    def save(self, folder: Path) -> None:
        write_file(folder / _SETTINGS, json.dumps(asdict(self)))


def grids(plan: Plan) -> dict[str, Metric]:
    return {name: metric for name, metric in plan.metrics.items() if metric.domain.kind == "grid"}


def built_in_plan() -> Plan:
    return _read_plan(DATA / "plan.toml")


def kept_plan(folder: Path) -> Plan | None:
    return _read_plan(folder / _PLAN) if (folder / _PLAN).exists() else None


def keep_plan(folder: Path, source: Path | None) -> Plan:
    """Read a plan and keep a compiled copy for the next start. None is the built-in plan."""
    if source is None:
        (folder / _PLAN).unlink(missing_ok=True)
        return built_in_plan()
    plan = _read_plan(source)
    write_file(folder / _PLAN, plan.to_json())
    return plan


def _read_plan(path: Path) -> Plan:
    plan = Plan.load(path)
    if not grids(plan):
        raise errors.PlanError('the field test needs a metric whose domain has kind = "grid"')
    return plan
