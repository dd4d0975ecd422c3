"""Every sample and command in the README and docs/ works as shown, and every link leads somewhere."""

import asyncio
import re

import pytest

from tests.agents.conftest import server  # noqa: F401
from tests.cli.conftest import in_own_folder, stepscope, windows  # noqa: F401
from tests.gui.screen import has_x_tools, start_screen
from tests.manual.page_runner import PAGES, PageRunner, blocks_of
from tests.manual.preconditions import PRECONDITIONS


def for_each_page(has=None):
    pages = [page for page in PAGES if has is None or any(map(has, blocks_of(page)))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def display():
    """A screen apart from that of the window's tests; None without the X tools."""
    if not has_x_tools():
        yield None
        return
    name, processes = start_screen()
    yield name
    for process in reversed(processes):
        with process:
            process.terminate()


@pytest.fixture
def page_runner(stepscope, windows, display, server):  # noqa: F811
    with asyncio.Runner() as runner:
        page_runner = PageRunner(stepscope, windows, display, runner)
        page_runner.replacements[r"(?<=OPENAI_BASE_URL=)\S+"] = server.url
        page_runner.model = server
        yield page_runner
        if "manager" in page_runner.names:
            runner.run(page_runner.names["manager"].close())


@for_each_page(lambda block: not block.needs_servers)
def test_its_samples_and_commands_work(page, page_runner):
    if page.name in PRECONDITIONS:
        PRECONDITIONS[page.name](page_runner)
    for block in blocks_of(page):
        if not block.needs_servers:
            page_runner.run_block(block)


@for_each_page(lambda block: block.needs_servers)
def test_those_that_need_servers_work(page, page_runner, fleet):
    page_runner.fleet = fleet
    page_runner.replacements |= {r"postgresql://[^\s\"']+": fleet.url, r"[\w.]+:7233": fleet.address}
    for block in blocks_of(page):
        if block.needs_servers:
            page_runner.run_block(block)


@for_each_page()
def test_links_and_pictures_exist(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], link


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    assert [page.name for page in others if f"](docs/{page.name}) |" not in readme.read_text("utf-8")] == []
