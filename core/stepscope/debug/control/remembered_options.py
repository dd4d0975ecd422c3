"""The config and context that the next run of a target gets, unless it is given others."""

import contextlib

from stepscope.adapters.targets import Target
from stepscope.debug.control.matching import newest_run
from stepscope.debug.navigation.catalog import Catalog
from stepscope.errors import StepscopeError
from stepscope.runtime.options import GivenOptions, Options, has_gaps, shown_options, with_earlier_secrets


class RememberedOptions:
    """The options of one target's last run. History has them, so they outlast the window."""

    def __init__(self) -> None:
        self._earlier: Options = {}
        """As they were last given, with the secrets that no checkpoint has."""
        self._loaded_with: Options | None = None
        """Those that were given for a load, until a run is opened."""

    def give(self, options: Options | None) -> GivenOptions:
        """What a runner is handed. Where a secret is still masked, the one given before stays."""
        self._loaded_with = None
        given = GivenOptions(options or {}, self._earlier)
        self._earlier = self._earlier | with_earlier_secrets(given)
        return given

    def of_run(self, catalog: Catalog, run: str | None) -> Options:
        """With their secrets masked. There are none for a run that cannot be read."""
        if run is not None:
            with contextlib.suppress(StepscopeError):
                return shown_options(catalog.reader.checkpoint_data(catalog.run(run).head).document)
        return {}

    def last(self, catalog: Catalog, target: Target, workflow: str | None) -> Options:
        """Those of the target's newest run, unless it has been loaded with others since."""
        if self._loaded_with:
            return self._loaded_with
        return self.of_run(catalog, newest_run(catalog, target, workflow))

    def for_loading(self, catalog: Catalog, target: Target, given: Options | None) -> GivenOptions:
        """The best guess at those of the next run, for a factory that cannot build its workflow without any."""
        if given is None:
            given = self.last(catalog, target, None)
        else:
            self._loaded_with = given
        filled = with_earlier_secrets(GivenOptions(given, self._earlier))
        return GivenOptions({name: value for name, value in filled.items() if not has_gaps({name: value})})

    def lack_secrets(self, options: Options) -> bool:
        """Whether the user must type a secret again."""
        return has_gaps(with_earlier_secrets(GivenOptions(options, self._earlier)))
