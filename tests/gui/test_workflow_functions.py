"""An Agent Framework `@workflow` function in the window."""

import pytest

from tests.cli.test_workflow_functions import REPORT, main, write


@pytest.mark.filterwarnings("ignore:.*FUNCTIONAL_WORKFLOWS")
async def test_its_requests_have_forms_and_its_graph_shows_the_next_step(user, tmp_path):
    await user.launch(write(tmp_path, REPORT, main("\n    await built(report).run('ab')")), size=(1400, 850))
    await user.press("F5")
    dialog = await user.sees_dialog("Request from approve")
    dialog.form.set_value({"ok": True})
    await user.click("Send", dialog)
    dialog = await user.sees_dialog("Request from report")
    dialog.form.set_value("News")
    await user.click("Send", dialog)
    await user.sees_status("Finished at step 8")
    await user.select_step(2)
    assert user.node("parse").appearance.badge == "runs next"
