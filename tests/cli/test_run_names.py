"""The names of runs on the command line."""

from stepscope.debug.navigation.navigator import HistoryNavigator


def test_a_run_is_listed_and_found_by_its_name(stepscope, tmp_path):
    store = ("--store", str(tmp_path / "runs.db"))
    for _ in range(2):
        stepscope("run", "example:guess", *store)
    assert "NAME" not in stepscope("runs", *store).out
    history = HistoryNavigator(store[1], create=False)
    first = next(iter(history.catalog.runs))
    history.name_run(first, "Lucky one")
    history.close()
    assert [each["name"] for each in stepscope("runs", *store, "--json").json] == ["Lucky one", None]
    assert stepscope("runs", *store).out.splitlines()[1].rstrip().endswith("Lucky one")
    assert f"{first}-14" in stepscope("history", "--run", "Lucky one", *store).out
