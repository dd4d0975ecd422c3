"""Secrets stay out of the store, and a reused result is the very one that the call had."""

import html
import json
import logging
import os
import random
import reprlib
import shutil
from pathlib import Path
from urllib.parse import quote, quote_plus, unquote

import pytest

import stepscope as ss
from stepscope.runtime import notes
from stepscope.runtime.calls import masking
from stepscope.testing import check_replay
from tests.engine.parts import driven, in_new_process, rehydrated
from tests.engine.samples import secrets_flow
from tests.stored_text import stored_text
from tests.support import drain

KEY = "Zq7x/é+ \"w'\\<Kv93mPt"
SPELLINGS = {
    "plain": lambda key: key,
    "url": lambda key: quote(key, safe=""),
    "url in lower case": lambda key: quote(key).replace("%C3%A9", "%c3%a9"),
    "url twice": lambda key: quote(quote(key)),
    "form": quote_plus,
    "json": json.dumps,
    "json with slashes": lambda key: json.dumps(key).replace("/", "\\/"),
    "json in json": lambda key: json.dumps(json.dumps({"key": key})),
    "all escaped": lambda key: "".join(f"\\u{ord(each):04X}" for each in key),
    "repr": repr,
    "repr of bytes": lambda key: repr(key.encode()),
    "html": html.escape,
    "bytes": lambda key: b"\xff" + key.encode(),
    "lone surrogate": lambda key: "\ud800" + key,
    "dict key": lambda key: {key: 1, "${SHOP_KEY}": 2},
    "beside its name": lambda key: f"${{SHOP_KEY}} ${{SHOP_KEY#2}} ${key}}}",
}


@pytest.fixture
def manager():
    return ss.CheckpointManager.in_memory()


@pytest.fixture
def forget(monkeypatch):
    """Makes this process as ignorant of what it has masked as a new one."""
    return lambda: monkeypatch.setattr(masking, "_masked_here", {})


@pytest.fixture
def no_test_name(monkeypatch):
    """pytest puts a test's parameters into a variable, where a URL's password would count as that variable's."""
    return lambda: monkeypatch.delenv("PYTEST_CURRENT_TEST")


class Service:
    """A function that gives one answer, and a workflow that calls it and keeps what it gets out of the store."""

    def __init__(self, answer, kind="read", argument=lambda: "question"):
        self.answer, self.kind, self.argument = answer, kind, argument
        self.calls, self.got = 0, []

    async def ask(self, argument):
        self.calls += 1
        return self.answer

    def workflow(self):
        @ss.executor
        async def caller(_: str, ctx):
            self.got.append(await getattr(ctx, self.kind)("ask", self.ask, self.argument()))

        return ss.WorkflowBuilder(caller).build()

    async def again(self, manager, run):
        run = await rehydrated(self.workflow(), manager, run, 0)
        await drain(run)
        return run


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
async def test_a_secret_is_not_stored_however_it_is_spelled_and_the_result_is_exact(
    spell, manager, monkeypatch, forget
):
    monkeypatch.setenv("SHOP_KEY", KEY)
    service = Service(spell(KEY), argument=lambda: spell(KEY))
    run = await driven(service.workflow(), manager=manager)
    forget()
    await service.again(manager, run)
    assert service.got == [spell(KEY)] * 2
    stored = stored_text(manager)
    assert not [part for part in ("Zq7x", "Kv93mPt", "u005A") if part in stored]


async def test_any_mixture_of_secrets_and_placeholders_comes_back_from_the_record(manager, monkeypatch, forget):
    monkeypatch.setenv("A_KEY", "PASSWORD")
    monkeypatch.setenv("B_PASSWORD", "my PASSWORD}")
    parts = ["PASSWORD", "my PASSWORD}", "${A_KEY}", "${B_PASSWORD}", "${A_KEY#2}", "${", "$", "}", "my "]
    draw = random.Random(0)
    texts = ["".join(draw.choices(parts, k=5)) for _ in range(300)]
    service = Service({text: [text.encode(), (text,)] for text in texts})
    run = await driven(service.workflow(), manager=manager)
    forget()
    await service.again(manager, run)
    assert (service.got, service.calls) == ([service.answer] * 2, 1)


@pytest.mark.parametrize("kind", ["read", "cached"])
@pytest.mark.parametrize(("today", "calls"), [("postgres", 1), ("Real-Passw0rd", 2), ("", 2)])
async def test_a_read_is_made_again_if_its_secret_has_changed(kind, today, calls, manager, monkeypatch, forget):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    service = Service("Use postgres.", kind)
    run = await driven(service.workflow(), manager=manager)
    forget()
    monkeypatch.setenv("DB_PASSWORD", today)
    await (driven(service.workflow(), manager=manager) if kind == "cached" else service.again(manager, run))
    assert (service.got, service.calls) == (["Use postgres."] * 2, calls)


@pytest.mark.parametrize(("answer", "got", "calls"), [("retry", "Use postgres.", 2), ({"result": "told"}, "told", 1)])
async def test_an_effect_whose_secret_has_changed_is_put_to_a_person(answer, got, calls, manager, monkeypatch, forget):
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    service = Service("Use postgres.", "effect")
    first = await driven(service.workflow(), manager=manager)
    forget()
    monkeypatch.setenv("DB_PASSWORD", "Real-Passw0rd")
    run = await service.again(manager, first)
    assert (run.status, service.calls) == ("waiting", 1)
    assert "DB_PASSWORD, which has changed or is not set" in run.requests[0].data["doubt"]
    await run.respond(run.requests[0].id, answer)
    await drain(run)
    assert (run.status, service.got[1:], service.calls) == ("finished", [got], calls)
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    await service.again(manager, first)
    assert (service.got[-1], service.calls) == ("Use postgres.", calls)


RESUMING = """
async def create():
    print("made")
    return "Use postgres."

@ss.executor
async def set_up(_: str, ctx):
    print(await ctx.effect("create", create))
    raise OSError("later")

workflow = ss.WorkflowBuilder(set_up).build()
earlier = await manager.runs()
if earlier:
    run = await ss.resume(workflow, earlier[0].id, checkpoints=manager)
else:
    run = await ss.start(workflow, "", checkpoints=manager)
await drain(run)
print(run.status)
"""


def test_another_process_puts_back_only_the_same_value(tmp_path, monkeypatch):
    printed = []
    for value in ("postgres", "postgres", "Real-Passw0rd"):
        monkeypatch.setenv("DB_PASSWORD", value)
        printed.append(in_new_process(tmp_path, RESUMING).split("\n"))
    assert printed == [["made", "Use postgres.", "failed"], ["Use postgres.", "failed"], ["waiting"]]


@pytest.mark.parametrize(
    ("kind", "before", "after", "calls"),
    [
        ("read", "first-value", "second-value", 1),
        ("effect", "first-value", "second-value", 1),
        ("cached", "first-value", "first-value", 1),
        ("cached", "first-value", "second-value", 2),
        ("read", "first-value", "${SHOP_KEY}", 2),
        ("read", "${SHOP_KEY}", "first-value", 2),
        ("read", "db://me:one@host", "db://me:one@host", 1),
        ("read", "db://me:one@host", "db://me:two@host", 2),
    ],
)
async def test_a_new_key_makes_no_new_call_but_other_arguments_do(
    kind, before, after, calls, manager, monkeypatch, no_test_name
):
    no_test_name()

    def use(argument):
        monkeypatch.setenv("SHOP_KEY", argument if argument.endswith("value") else "first-value")
        service.argument = lambda: argument

    service = Service("answer", kind)
    use(before)
    run = await driven(service.workflow(), manager=manager)
    use(after)
    run = await (driven(service.workflow(), manager=manager) if kind == "cached" else service.again(manager, run))
    assert (run.status, service.calls) == ("finished", calls)


async def test_an_effect_with_another_password_in_its_url_is_put_to_a_person(manager):
    service = Service("answer", "effect", lambda: "db://me:one@host")
    run = await driven(service.workflow(), manager=manager)
    service.argument = lambda: "db://me:two@host"
    run = await service.again(manager, run)
    assert service.calls == 1 and "with other arguments" in run.requests[0].data["doubt"]


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("DATABASE_URL", "postgres://app:Xy9@db/shop", "postgres://app:${DATABASE_URL:password}@db/shop"),
        ("BROKER", "redis://:Xy9%40long-one@cache", "redis://:${BROKER:password}@cache"),
        ("PG_DSN", "host=db password=Xy9-long-one", "host=db password=${PG_DSN:password}"),
        ("MYSQL_DSN", "app:Xy9-long-one@tcp(db)/shop", "app:${MYSQL_DSN:password}@tcp(db)/shop"),
        ("SENTRY_DSN", f"https://Xy9{'0' * 29}@sentry/1", "https://${SENTRY_DSN:password}@sentry/1"),
        ("DATABASE_URL", "postgres://u:12345#Xy9pass@h/db", "postgres://u:${DATABASE_URL:password}@h/db"),
        ("DATABASE_URL", "postgres://u:1/Xy9@h/db", "postgres://u:${DATABASE_URL:password}@h/db"),
        ("DATABASE_URL", "mysql://u:a@pa/ss#Xy9@h/db?as=me@h", "mysql://u:${DATABASE_URL:password}@h/db?as=me@h"),
        ("DATABASE_URL", "postgres://u:secret@h/db", "postgres://u:${DATABASE_URL:password}@h/db"),
        ("PROXY", "http://u:1#a@Xy9@proxy:80", "http://u:${PROXY:password}@proxy:80"),
        ("SOURCE", "git+https://u:Xy9@host/repo@v1", "https://u:${SOURCE:password}@host/repo@v1"),
        ("ODBC", "Server=h;Pwd={a pass;}}Xy9};Uid=u", "Server=h;Pwd={${ODBC:password}};Uid=u"),
        ("ODBC", "PWD={;Xy9};Uid=u", "PWD={${ODBC:password}};Uid=u"),
        ("ADO", "Server=h; Password=a long&Xy9;Uid=u", "Password=${ADO:password};Uid=u"),
        ("ADO", 'Server=h;Password="a long;Xy9"', "${ADO:password}"),
        ("AWS_SECRET_ACCESS_KEY", "Xy9-long-one", "${AWS_SECRET_ACCESS_KEY}"),
        ("PGPASSWORD", "Xy9-long-one", "${PGPASSWORD}"),
        ("SMTP_PASS", "Xy9-long-one", "${SMTP_PASS}"),
        ("", "smtp://me@example.com:Xy9@x@mail:25", "smtp://me@example.com:${password}@mail:25"),
        ("", "postgres://app:Xy9/#?@db", "postgres://app:${password}@db"),
        ("", "jdbc:mysql://db/shop?user=app&password=Xy9&ssl=1", "user=app&password=${password}&ssl=1"),
    ],
)
async def test_a_password_in_an_address_is_not_stored(name, value, shown, manager, monkeypatch, forget, no_test_name):
    no_test_name()
    if name:
        monkeypatch.setenv(name, value)
    service = Service(value, argument=lambda: value)
    run = await driven(service.workflow(), manager=manager)
    forget()
    await service.again(manager, run)
    assert (service.got, service.calls) == ([value] * 2, 1)
    assert shown in stored_text(manager) and "Xy9" not in stored_text(manager)


@pytest.mark.parametrize(
    ("kind", "argument", "is_stored", "calls"),
    [
        ("cached", "How do I connect?", True, 1),
        ("cached", "Is db://me:Xy9@host right?", False, 1),
        ("effect", "db://a:other@host db://me:Xy9@host", False, 1),
        ("effect", "Xy9", True, 1),
        ("read", "How do I connect?", False, 2),
    ],
)
async def test_an_unknown_password_in_a_result(kind, argument, is_stored, calls, manager, forget, no_test_name):
    no_test_name()
    service = Service("Use db://me:Xy9@localhost", kind, lambda: argument)
    run = await driven(service.workflow(), manager=manager)
    forget()
    await service.again(manager, run)
    assert (service.got, service.calls) == ([service.answer] * 2, calls)
    assert ("Xy9" in stored_text(manager)) == is_stored


async def test_a_key_within_the_password_of_a_cached_result_is_not_stored(manager, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "Xy9-long-one")
    await driven(Service("db://me:v1.Xy9-long-one@host", "cached").workflow(), manager=manager)
    assert "db://me:v1.${SHOP_KEY}@host" in stored_text(manager)


@pytest.mark.parametrize("raises", [False, True])
async def test_a_saved_test_gets_a_password_back_from_the_arguments(raises, tmp_path, forget):
    def build():
        return audited("db://me:Xy9@host", "db://me:Xy9@host", raises=raises)

    async with ss.CheckpointManager.sqlite(tmp_path / "runs.db") as manager:
        run = await driven(build(), manager=manager)
        assert run.outputs == ["db://me:Xy9@host"]
    forget()
    check_replay(build, tmp_path / "runs.db")


@pytest.mark.parametrize(
    ("name", "template", "spell"),
    [
        ("SHOP_KEY", "{}", quote_plus),
        ("SHOP_KEY", "{}", lambda key: quote(quote(key))),
        ("SHOP_KEY", "{}", lambda key: [key, quote_plus(key), "db://me:one@host", "db://me:two@host"]),
        ("DATABASE_URL", "db://me:{}@host", lambda password: [password, unquote(password)]),
    ],
    ids=["form", "url twice", "two spellings", "decoded"],
)
async def test_a_new_key_that_is_spelled_differently_makes_no_new_call(name, template, spell, manager, monkeypatch):
    service = Service("answer", "effect", lambda: spell("aaaaaaaa1111"))
    monkeypatch.setenv(name, template.format("aaaaaaaa1111"))
    run = await driven(service.workflow(), manager=manager)
    monkeypatch.setenv(name, template.format("bbbb%2Fbbbb+22="))
    service.argument = lambda: spell("bbbb%2Fbbbb+22=")
    run = await service.again(manager, run)
    assert (run.status, service.calls) == ("finished", 1)


async def test_stand_ins_for_a_password_are_stored_as_they_are(manager):
    words = "secret pass changeme mypassword your_password YOUR-PASSWORD-HERE <password> $DB_1 {password} %(pw)s xxxx"
    text = " ".join(f"db://me:{word}@host" for word in words.split()) + " docker://registry:2@sha256:abcd"
    await driven(Service(text).workflow(), manager=manager)
    assert text in stored_text(manager)


async def test_an_address_without_a_password_is_stored_as_it_is(manager):
    text = "http://host:8080/@me ssh://git@host:org/repo@v1 http://[::1]:80/a@b db://user:password@host //to:me@host"
    await driven(Service(text).workflow(), manager=manager)
    assert text in stored_text(manager)


async def test_a_secret_that_is_cut_in_two_is_not_stored(manager, monkeypatch):
    key = "Zq7xAb-0123456789-0123456789-Kv93mPt"
    monkeypatch.setenv("SHOP_KEY", key)
    monkeypatch.setenv("DATABASE_URL", "postgres://app:Zq7x%40long@db")

    def refuse():
        raise ValueError(reprlib.repr(key))

    @ss.executor
    async def careless(_: str, ctx):
        for piece in (key[:9], key[9:20], key[20:] + "!"):
            ctx.stream(piece)
            print("a piece")
        logging.getLogger("shop").warning("wrong password %r", "Zq7x@long")
        ctx.emit("connected", {"to": os.environ["DATABASE_URL"]})
        await ctx.read("page", refuse)

    @ss.executor
    async def wordy(_: str, ctx):
        ctx.stream("-" * (notes.MAX_NOTE_CHARACTERS - 10) + key)

    for node in (careless, wordy):
        await driven(ss.WorkflowBuilder(node).build(), manager=manager)
    stored = stored_text(manager)
    assert "ValueError: '${SHOP_KEY}...${SHOP_KEY}'" in stored
    assert "Zq7x" not in stored and "Kv93mPt" not in stored


def audited(answer, *arguments, raises=False):
    def ask(*_):
        if raises:
            raise OSError(answer)
        return answer

    @ss.executor
    async def caller(_: str, ctx):
        try:
            ctx.output(await ctx.read("ask", ask, *arguments))
        except OSError as error:
            ctx.output(str(error))

    return ss.WorkflowBuilder(caller).build()


@pytest.mark.parametrize("raises", [False, True])
async def test_a_saved_test_gets_the_original_or_names_the_variable(raises, tmp_path, monkeypatch, forget):
    def build():
        return audited("Use postgres.", raises=raises)

    monkeypatch.setenv("DB_PASSWORD", "postgres")
    async with ss.CheckpointManager.sqlite(tmp_path / "runs.db") as manager:
        await driven(build(), manager=manager)
    forget()
    check_replay(build, tmp_path / "runs.db")
    monkeypatch.setenv("DB_PASSWORD", "Real-Passw0rd")
    with pytest.raises(AssertionError, match="'ask' held the value of DB_PASSWORD, which has changed"):
        check_replay(build, tmp_path / "runs.db")


async def test_what_release_0_1_recorded_is_known_again_and_gains_no_text(tmp_path, monkeypatch):
    store = shutil.copy(Path(secrets_flow.__file__).with_name("secrets-0.1.0.db"), tmp_path)
    for name, value in secrets_flow.ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    made = []
    check_replay(lambda: secrets_flow.build(made), store)
    async with ss.CheckpointManager.sqlite(store) as manager:
        (old,) = await manager.runs()
        run = await rehydrated(secrets_flow.build(made), manager, old, 0)
        await drain(run)
        assert made == ["advice"]
        assert "'create' was already made" in run.requests[0].data["doubt"]
        assert "DB_PASSWORD, and Stepscope 0.1 did not record which value" in run.requests[0].data["doubt"]
        await run.close()
