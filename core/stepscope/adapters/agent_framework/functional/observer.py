"""Finds the run that a `@workflow` function belongs to. Those that belong to none are left alone."""

from typing import Any

from stepscope.adapters.agent_framework.functional import internals
from stepscope.adapters.agent_framework.functional.execution import FunctionExecution
from stepscope.adapters.agent_framework.functional.function_pass import FunctionPass
from stepscope.adapters.agent_framework.functional.script_runs import execution_for_script
from stepscope.adapters.agent_framework.functional.storage import UsersStorage
from stepscope.adapters.common.execution import current_call, driven_execution
from stepscope.adapters.common.scripts import running_scripts


class FunctionObserver:
    """The receiver of the hooks of `@workflow` functions, which passes each on to the run that it belongs to."""

    def __init__(self) -> None:
        self._keywords: dict[int, dict[str, Any]] = {}
        """Of the runs whose function is about to be called, by the id of their workflow."""
        self._passes: dict[int, FunctionPass] = {}
        """By the id of their context."""

    def called(self, workflow: Any, keywords: dict[str, Any]) -> dict[str, Any]:
        if not running_scripts and _driven(workflow) is None:
            return keywords
        if storage := keywords.get("checkpoint_storage") or internals.storage_of(workflow):
            keywords = keywords | {"checkpoint_storage": UsersStorage(storage)}
        self._keywords[id(workflow)] = keywords
        return keywords

    async def execute(self, workflow: Any, context: Any, message: Any, execute: internals.Execute) -> Any:
        """A function is run by Stepscope, by a script, or by a node or other code, which is not tracked."""
        keywords = self._keywords.pop(id(workflow), None)
        execution = _driven(workflow)
        if execution is None and keywords is not None and running_scripts and current_call.get() is None:
            execution = execution_for_script(running_scripts[0], workflow, keywords)
        if execution is None or keywords is None:
            return await execute(None)
        storage = keywords.get("checkpoint_storage") or UsersStorage(None)
        function_pass = await execution.begin_pass(internals.ContextHandle(context), message, storage)
        self._passes[id(context)] = function_pass
        try:
            return await function_pass.run(execute)
        finally:
            del self._passes[id(context)]

    def pass_of(self, context: Any) -> FunctionPass | None:
        return self._passes.get(id(context))


def _driven(workflow: Any) -> FunctionExecution | None:
    execution = driven_execution.get()
    return execution if isinstance(execution, FunctionExecution) and execution.running is workflow else None
