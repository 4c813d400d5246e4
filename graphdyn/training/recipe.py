"""A training job as YAML: the data, the model and the options of `fit`."""

import inspect
import re
import runpy
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import yaml

from graphdyn.data import Trajectory
from graphdyn.errors import OptionError
from graphdyn.io import load
from graphdyn.models import FAMILIES, Model
from graphdyn.models.description import describe_options
from graphdyn.options import check_choice
from graphdyn.training.fitting import fit
from graphdyn.training.stage import as_stage

_CODE = {"physics"}
"""Options whose value is FILE.py:NAME."""
_SET_BY_THE_FOLDER = ("checkpoint", "resume")


class _Loader(yaml.SafeLoader):
    """PyYAML alone reads 1e-3 as text."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def parse_yaml(text: str | bytes, source: object) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise OptionError(f"{source} is not valid YAML: {' '.join(str(error).split())}") from None


def imported(reference: str) -> Any:
    """Run the file of "model.py:physics", and give what it calls by that name."""
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py") or not Path(file).is_file():
        raise OptionError(f"Expected FILE.py:NAME with a file that exists, got {reference!r}.")
    defined = runpy.run_path(file)
    check_choice(f"name in {file}", name, [key for key in defined if not key.startswith("_")])
    return defined[name]


@dataclass(frozen=True)
class Recipe:
    """Three sets of keyword arguments.

    Attributes:
        data: `path` and the options of `load`.
        model: `family` and its options.
        fit: the options of `fit`.
    """

    data: dict[str, Any]
    model: dict[str, Any] = field(default_factory=dict)
    fit: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for key in self.data:
            check_choice("data key", key, ["path", *_defaults(load)])
        if not isinstance(self.data.get("path"), str | Path):
            raise OptionError("A recipe names its data file, as in `data: {path: rig.csv}`.")
        for key in self.fit:
            check_choice("fit key", key, _defaults(fit))

    @classmethod
    def read(cls, path: Path) -> Self:
        """Paths count from the recipe's folder."""
        sections = parse_yaml(path.read_bytes(), path)
        if not isinstance(sections, dict):
            raise OptionError(f"{path} should have the sections data, model and fit.")
        for name, section in sections.items():
            check_choice("recipe section", name, ("data", "model", "fit"))
            if not isinstance(section, dict | None):
                raise OptionError(
                    f"In {path}, {name} should hold keys and values, not {section!r}."
                )
        recipe = cls(**{"data": {}} | {name: section or {} for name, section in sections.items()})
        code = {
            key: str(path.parent / str(recipe.model[key])) for key in _CODE & recipe.model.keys()
        }
        return recipe.updated(data={"path": path.parent / recipe.data["path"]}, model=code)

    def updated(self, **sections: dict[str, Any]) -> Self:
        if {"t", "dt"} & sections.get("data", {}).keys():
            sections["data"] = {"t": None, "dt": None} | sections["data"]
        return type(self)(
            **{name: old | sections.get(name, {}) for name, old in asdict(self).items()}
        )

    def load_runs(self) -> list[Trajectory]:
        return load(**self.data)

    def new_model(self) -> Model:
        options = dict(self.model)
        options |= {key: imported(options[key]) for key in _CODE & options.keys()}
        family = options.pop("family", "PhysicsInfused" if "physics" in options else "LDM")
        family = next((name for name in FAMILIES if name.lower() == str(family).lower()), family)
        check_choice("model family", family, FAMILIES)
        return FAMILIES[family](**{str(key): value for key, value in options.items()})

    def resolved(self) -> str:
        """YAML with every default written out. It repeats the job from any folder."""
        model, fitting = self.new_model(), _defaults(fit) | self.fit
        if isinstance(fitting["stages"], list):
            fitting["stages"] = [as_stage(stage).describe() for stage in fitting["stages"]]
        sections = {
            "data": {"path": None} | _defaults(load) | self.data,
            "model": {"family": type(model).__name__} | describe_options(model.options),
            "fit": fitting,
        }
        sections["data"]["path"] = str(Path(self.data["path"]).resolve())
        for key in _CODE & self.model.keys():
            sections["model"][key] = str(Path(self.model[key]).resolve())
        return yaml.safe_dump(sections, sort_keys=False, allow_unicode=True)


def _defaults(function: Callable[..., Any]) -> dict[str, Any]:
    return {
        name: parameter.default
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY and name not in _SET_BY_THE_FOLDER
    }
