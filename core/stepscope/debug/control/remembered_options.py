"""The config and context that the next run of a target gets, unless it is given others."""

import contextlib
from typing import Any, NamedTuple

from stepscope.adapters.targets import VIEWED, Target
from stepscope.debug.control.matching import newest_run
from stepscope.debug.navigation.catalog import Catalog
from stepscope.errors import StepscopeError
from stepscope.history.ids import split_checkpoint_id
from stepscope.runtime.loading import LoadResult
from stepscope.runtime.options import GivenOptions, Options, has_gaps, shown_options, with_earlier_secrets
from stepscope.values.schemas import Schema, resolve


class LackingOption(NamedTuple):
    """A config or context that the user has to give for a run to go on, with as much of it as is stored."""

    name: str
    schema: Schema
    stored: dict[str, Any] | None


def required_options(loaded: LoadResult) -> set[str]:
    """The names of those that have a required field."""
    return {name for name, schema in loaded.option_schemas.items() if _required_keys(schema)}


def _required_keys(schema: Schema) -> set[str]:
    return set(resolve(schema, schema).get("required", ()))


class RememberedOptions:
    """The options of one target's last run. History has them, so they outlast the window."""

    def __init__(self) -> None:
        self._by_run: dict[str | None, Options] = {}
        """As each run got them, with the secrets that no checkpoint has. One thread must never get another's."""
        self._loaded_with: Options | None = None
        """Those that were given for a load, until a run is opened."""

    def give(self, options: Options | None, source: str | None) -> GivenOptions:
        """What a runner is handed. Where a secret is still masked, that of the run `source` stays."""
        self._loaded_with = None
        return self._with_secrets_of(source, options or {})

    def _with_secrets_of(self, source: str | None, options: Options) -> GivenOptions:
        return GivenOptions(options, self._by_run.get(source, {}))

    def keep(self, run: str, given: GivenOptions) -> None:
        """Remember the secrets with which a run was opened."""
        self._by_run[run] = given.earlier | with_earlier_secrets(given)

    def of_run(self, catalog: Catalog, run: str | None) -> Options:
        """With their secrets masked. There are none for a run that cannot be read."""
        if run is not None:
            with contextlib.suppress(StepscopeError):
                return shown_options(catalog.reader.checkpoint_data(catalog.run(run).head).document)
        return {}

    def last(self, catalog: Catalog, newest: str | None) -> Options:
        """Those of the target's newest run, unless it has been loaded with others since."""
        return self._loaded_with or self.of_run(catalog, newest)

    def for_loading(self, catalog: Catalog, target: Target, given: Options | None) -> GivenOptions:
        """The best guess at those of the next run, for a factory that cannot build its workflow without any."""
        newest = newest_run(catalog, target, None)
        if given is None:
            given = self.last(catalog, newest)
        else:
            self._loaded_with = given
        filled = with_earlier_secrets(self._with_secrets_of(newest, given))
        return GivenOptions({name: value for name, value in filled.items() if not has_gaps(value)})

    def lack_secrets(self, options: Options, source: str | None) -> bool:
        """Whether the user must type a secret again, as the run `source` does not supply it."""
        return has_gaps(with_earlier_secrets(self._with_secrets_of(source, options)))

    def lacking(self, catalog: Catalog, loaded: LoadResult, checkpoint: str, source: str) -> list[LackingOption]:
        """What a run needs to go on from a checkpoint, and neither that nor the run `source` has."""
        schemas = loaded.option_schemas
        if not schemas:
            return []
        stored = shown_options(catalog.reader.checkpoint_data(checkpoint).document)
        names = {name for name, value in stored.items() if self.lack_secrets({name: value}, source)}
        for name in stored.keys() & schemas.keys():  # the code may have gained a required field since
            if _required_keys(schemas[name]) - stored[name].keys():
                names.add(name)
        if _is_viewed(catalog, checkpoint):  # a saver keeps no context
            names |= required_options(loaded) - stored.keys()
        return [LackingOption(name, schemas[name], stored.get(name)) for name in schemas if name in names]

    def can_restore(self, catalog: Catalog, checkpoint: str, live_run: str) -> bool:
        """Restoring in place takes the checkpoint's options, and fills their gaps with the live run's secrets."""
        live_options = self._by_run.get(live_run)
        if not live_options:
            return True
        try:
            stored = shown_options(catalog.reader.checkpoint_data(checkpoint).document)
        except StepscopeError:  # restoring reports that
            return True
        if _is_viewed(catalog, checkpoint) and live_options.keys() - stored.keys():
            return False
        its_own = with_earlier_secrets(self._with_secrets_of(split_checkpoint_id(checkpoint)[0], stored))
        return has_gaps(its_own) or its_own == with_earlier_secrets(GivenOptions(stored, live_options))


def _is_viewed(catalog: Catalog, checkpoint: str) -> bool:
    owner = catalog.runs.get(split_checkpoint_id(checkpoint)[0])
    return owner is not None and owner.record.target.startswith(VIEWED)
