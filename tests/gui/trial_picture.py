"""Sets the window up for the manual's picture of trials."""

from pathlib import Path

from stepscope_gui.panes.trials import open_trial
from tests.calls.trial_shops import INPUTS, ShopModel, write_shop

_BEFORE = [
    ("lookup", 7, "It was delivered on Monday, so there is nothing to do."),
    ("lookup", 7, "Our records say that it arrived."),
    ("lookup", 7, "Sorry about that! Shall I send you a new one?"),
    ("refund", 7, "I have refunded it."),
    ("lookup", 7, "Please contact the carrier."),
]
_AFTER = [
    ("lookup", 7, "I am sorry. I can send a new one today."),
    ("lookup", 7, "Sorry! Would you like a new one, or your money back?"),
]


async def two_trials(user, folder, times=10, on_dialog=None):
    """Returns the dialog with their results."""
    folder.mkdir(exist_ok=True)
    with ShopModel() as model:
        shop = Path(write_shop(folder, "own", model.url))
        await user.launch(shop, input=INPUTS["own"], size=(1400, 860))
        await user.press("F5")
        await user.sees_status("Finished at step 1")
        for plans, name in ((_BEFORE, ""), (_AFTER, "with the new prompt")):
            model.plan(*plans)
            open_trial(user.window, user.session, user.session.selection.line[0])
            dialog = await user.sees_dialog("Trial")
            await user.type('"new one" in last_answer', dialog.expect)
            await user.type(str(times), dialog.times)
            await user.type(name, dialog.name)
            if on_dialog:
                await on_dialog(dialog)
            await user.click("Start", dialog)
            results = await user.sees_dialog("Trial results")
            view = results.views[bool(name)]
            for count in range(1, times + 1):
                await user.until(lambda view=view, count=count: len(view.trial.forks) >= count)
                if on_dialog and count == 2:
                    await on_dialog(results)
            await user.until(lambda view=view: user.button("Run again", view))
            if not name:
                results.reject()
                shop.write_text(shop.read_text().replace("agent.", "agent. Offer to replace what is broken."))
    return results
