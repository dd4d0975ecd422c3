"""Which of a store's workflows the user has agreed to load. A store's word is not enough to run a file."""

from stepscope.adapters.targets import Target
from stepscope.debug.control.code_session import CodeSession
from stepscope.debug.control.matching import is_run_of, target_of


class LoadConsent:
    """The user's decisions about loading code, which last while the store is open.

    Code that has been loaded once counts as agreed to, and so do the examples.
    """

    def __init__(self, workflow: CodeSession) -> None:
        self._workflow = workflow
        self._agreed: dict[Target, str | None] = {}
        """With the name of its workflow, once that is known."""
        self._declined: set[Target] = set()
        workflow.changed.connect(self._note_loaded)

    def _note_loaded(self) -> None:
        target = self._workflow.target
        loaded = self._workflow.loaded
        if target is not None:
            self._agreed[target] = loaded.topology.name if loaded else self._agreed.get(target)

    def target_for(self, run: str) -> Target:
        """The code to load for a run. Raises StepscopeError if nobody knows where it is."""
        workflow = self._workflow
        if workflow.target is not None and workflow.has_code_of(run):
            return workflow.target
        catalog = workflow.history.catalog
        known = (target for target, name in self._agreed.items() if is_run_of(catalog.run(run), target, name))
        return next(known, None) or target_of(catalog, run)

    def is_agreed(self, target: Target) -> bool:
        return target.kind == "example" or target in self._agreed

    def is_decided(self, target: Target) -> bool:
        return self.is_agreed(target) or target in self._declined

    def agree(self, target: Target) -> None:
        self._agreed.setdefault(target, None)

    def decline(self, target: Target) -> None:
        """Answers to its runs are then only stored."""
        self._declined.add(target)

    async def load_for(self, run: str) -> None:
        """Load a run's code in place of any other, if the user has agreed to it."""
        target = self.target_for(run)
        if target != self._workflow.target and self.is_agreed(target):
            await self._workflow.load(target)
