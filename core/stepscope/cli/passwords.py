"""Takes the passwords out of the command line before anything can repeat it."""

import typer

from stepscope.errors import StoreError
from stepscope.history.stores.postgres_address import conceal_passwords, is_address

_USERS_VALUES = ("--input", "--answer", "--set", "--config", "--context")


def without_passwords(arguments: list[str]) -> list[str]:
    """What is meant for the workflow stays as it is."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    cleaned = list(arguments)
    for index, word in enumerate(arguments[:end]):
        option = ""
        equals = ""
        value = word
        if word.startswith("--"):
            option, equals, value = word.partition("=")
        given_to = option
        if not option and index:
            given_to = arguments[index - 1]
        if is_address(value) and given_to not in (*_USERS_VALUES, "--temporal"):
            try:
                cleaned[index] = option + equals + conceal_passwords(value)
            except StoreError as error:
                raise typer.BadParameter(str(error)) from None
    return cleaned
