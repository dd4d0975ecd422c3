"""A store's URL, kept apart from its password, so that whatever shows or saves the URL cannot give that away."""

import hashlib
import os
import re
from urllib.parse import unquote

from stepscope.errors import StoreError

SCHEMES = ("postgresql://", "postgres://")
URL_FORM = "postgresql://USER@HOST:PORT/DATABASE"
VIEW_THREADS = "view=threads"
"""An option of our own. It asks for another framework's threads, where a database has a store of ours too."""

_SECRET_OPTIONS = ("password", "sslpassword")
_LOOKS_LIKE_ADDRESS = re.compile(
    r"\s*(postgres(ql)?(\+\w+)?:|jdbc:|(\w+\s*=\s*\S+\s+)*(host|dbname|password)\s*=)", re.I
)


class PasswordRefused(StoreError):
    """The error of a server that wants a password, or another one."""

    def __init__(self, message: str, url: str, *, was_given: bool) -> None:
        super().__init__(message)
        self.url = url
        self.was_given = was_given


def is_address(location: str) -> bool:
    """Whether `location` is meant as a server's address. A mistyped one must not be taken for a path and shown."""
    return "://" in location or bool(_LOOKS_LIKE_ADDRESS.match(location))


def _variable(url: str, option: str) -> str:
    return f"STEPSCOPE_{hashlib.sha256(url.encode(errors='replace')).hexdigest()[:12].upper()}_{option.upper()}"


def split(url: str) -> tuple[str, dict[str, str]]:
    """The URL without its passwords, and those: as it had them, or as `conceal_passwords` kept them."""
    scheme, _, rest = url.strip().partition("://")
    if f"{scheme.lower()}://" not in SCHEMES:
        what = "That is no store's URL"
        if rest and scheme.isalnum():
            what = f"There is no store for {scheme}:// addresses"
        raise StoreError(f"{what}. Give a SQLite file, a folder or {URL_FORM}.")
    # People paste passwords with @, / and ? as they are.
    option_starts = [match.start() for match in re.finditer(r"\?\w+=", rest)]
    end = next((start for start in option_starts if _is_host_and_path(rest[:start].rpartition("@")[2])), len(rest))
    at = rest.rfind("@", 0, end)
    user, has_password, password = rest[: max(at, 0)].partition(":")
    host_and_path, _, query = rest[at + 1 :].partition("?")
    if not _is_host_and_path(host_and_path):
        raise StoreError(f"The store's URL has a port that is not a number. Write it as {URL_FORM}.")
    secrets = {"password": unquote(password)} if has_password else {}
    options = []
    for option in filter(None, query.split("&")):
        name, _, value = option.partition("=")
        if unquote(name).lower() in _SECRET_OPTIONS:
            secrets[unquote(name).lower()] = unquote(value)
        else:
            options.append(option)
    shown = f"{scheme.lower()}://"
    if user:
        shown += user.replace("@", "%40") + "@"
    shown += host_and_path
    if options:
        shown += "?" + "&".join(options)
    remembered = {option: known for option in _SECRET_OPTIONS if (known := os.environ.get(_variable(shown, option)))}
    return shown, remembered | secrets


def without_view_option(url: str) -> str:
    """As libpq takes it."""
    address, _, query = url.partition("?")
    options = "&".join(option for option in query.split("&") if option != VIEW_THREADS)
    return f"{address}?{options}" if options else address


def _is_host_and_path(text: str) -> bool:
    return all(re.fullmatch(r"(\[[^\]]*\]|[^:]*)(:\d*)?", host) for host in text.partition("/")[0].split(","))


def conceal_passwords(url: str, password: str = "") -> str:
    """The URL without its passwords. It still opens the store, in this process and in those that it starts."""
    shown, secrets = split(url)
    if password:
        secrets["password"] = password
    for option, value in secrets.items():
        if "\0" in value:
            raise StoreError(f"The password for {shown} has a NUL character, which PostgreSQL does not allow.")
        os.environ[_variable(shown, option)] = value
    return shown
