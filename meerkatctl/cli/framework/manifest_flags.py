"""The flags that name manifests, and the reading of those files."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from meerkatctl.cli.framework import inputs
from meerkatctl.cli.framework.declaring import WrongUsage
from meerkatctl.core.errors import Invalid, Problems, Refusal
from meerkatctl.core.values.text import quoted
from meerkatctl.manifests.reading import VARIABLE_NAME, Manifests, read_manifests
from meerkatctl.system.files import read_text

Meta = Annotated[list[str] | None, typer.Option("--meta", metavar="KEY=VALUE", help="Part of the scope. Repeats.")]
Var = Annotated[
    list[str] | None,
    typer.Option("--var", metavar="NAME=VALUE", help="Fill {{NAME}} in the manifests' strings. Repeats."),
]
MorePaths = Annotated[list[Path] | None, typer.Argument(metavar="[PATH]...", help="Further paths, as from a glob.")]


@dataclass
class Files:
    file: Annotated[
        list[Path] | None, typer.Option("--file", "-f", metavar="PATH", help="A manifest, a folder of them, or -.")
    ] = None
    more: MorePaths = None
    meta: Meta = None
    var: Var = None

    def read(self, min_every: int = 1) -> Manifests:
        return read_manifests(self.texts(), scope_of(self.meta), min_every, self.variables())

    def texts(self) -> dict[str, str]:
        texts: dict[str, str] = {}
        problems: list[Refusal] = []
        for path in self.paths():
            try:
                texts["standard input" if str(path) == "-" else str(path)] = read_text(path)
            except Refusal as refusal:
                problems.append(refusal)
        if problems:
            raise Problems(problems)
        return texts

    def variables(self) -> dict[str, str]:
        variables = dict(inputs.pairs("--var", self.var))
        for name in variables:
            if not re.fullmatch(VARIABLE_NAME, name):
                raise WrongUsage(f"--var: {quoted(name)} is not a name; use letters, digits, _ and -, without braces")
        return variables

    def paths(self) -> list[Path]:
        if not (given := [*(self.file or ()), *(self.more or ())]):
            raise WrongUsage("name a manifest with -f PATH")
        found: dict[Path, Path] = {}
        for path in given:
            inside = sorted(filter(_is_manifest, path.rglob("*"))) if path.is_dir() else [path]
            inside = [each for each in inside if not _is_hidden(each, path)]
            if not inside:
                raise Invalid(f"{path} holds no .toml or .json file; check the path")
            found |= {each.resolve(): each for each in inside}
        return list(found.values())


def scope_of(meta: list[str] | None) -> dict[str, str]:
    return dict(inputs.pairs("--meta", meta))


def _is_manifest(path: Path) -> bool:
    return path.suffix.lower() in (".toml", ".json") and not path.name.endswith(".schema.json") and path.is_file()


def _is_hidden(path: Path, folder: Path) -> bool:
    """Such as an editor's copy, or the second view of each file that a mounted ConfigMap has."""
    return any(part.startswith(".") for part in path.relative_to(folder).parts)
