"""Looks among environments for one that can run a target."""

from stepscope.adapters.targets import Target
from stepscope.runners.interpreters import packages, preparing
from stepscope.runners.interpreters.interpreter import Interpreter, InterpreterError, is_ours
from stepscope.runners.interpreters.probe import has_module
from stepscope.runners.interpreters.target_imports import TargetImports

_MOST_NAMES = 5


class Search:
    """A search for an environment that has what a target imports. In its results, None is our own interpreter."""

    def __init__(self, target: Target, imports: TargetImports) -> None:
        self._target = target
        self._imports = imports
        self.problems: list[str] = []
        """What is wrong with those that cannot be used at all."""
        self.passed_over: list[str] = []

    async def examine(self, path: str) -> Interpreter | None:
        if is_ours(path):
            return None
        interpreter = await preparing.examine(path, sorted(self._imports.libraries))
        if interpreter.is_ours:
            return None
        preparing.check_packages(interpreter, self._target)
        return interpreter

    def _missing_in(self, interpreter: Interpreter | None) -> set[str]:
        if interpreter is None:
            return {name for name in self._imports.libraries if not has_module(name)}
        return set(interpreter.missing)

    async def best_of(self, paths: list[str]) -> Interpreter | None:
        usable: list[Interpreter | None] = []
        for path in paths:
            try:
                usable.append(await self.examine(path))
            except InterpreterError as error:
                self.problems.append(str(error))
                continue
            if not self._missing_in(usable[-1]):
                break
        usable.append(None)
        missing = [self._missing_in(each) for each in usable]
        index = self._first_that_fits(missing)
        if self.problems and missing[index] & self._imports.on_load:  # the unusable one was probably meant
            raise InterpreterError(self.problems[0])
        for interpreter, names in zip(usable[:index], missing, strict=False):
            if interpreter is not None:
                self.passed_over.append(f"{interpreter.prefix} is not used, since it lacks {_listed(names)}.")
        return usable[index]

    def _first_that_fits(self, missing: list[set[str]]) -> int:
        """The last is our own. A module that none has decides nothing: the code may add its folder to sys.path."""
        nowhere = set.intersection(*missing)
        on_load = self._imports.on_load
        not_set_up = {name for name in on_load if name.partition(".")[0] not in packages.SHARED_MODULES}
        for wanted in (self._imports.libraries, on_load, not_set_up):
            for index, names in enumerate(missing):
                if not (names - nowhere) & wanted:
                    return index
        return len(missing) - 1


def _listed(modules: set[str]) -> str:
    names = sorted({name.partition(".")[0] for name in modules})
    return ", ".join(names[:_MOST_NAMES]) + (" and more" if len(names) > _MOST_NAMES else "")
