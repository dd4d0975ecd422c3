"""The audit's picture in the docs: a node's warning beside the finding."""

import asyncio

from PySide6.QtGui import QPainter

from tests.gui.test_audit import audited, reads


async def audit_picture(user):
    await user.launch("example:guess-forgetful", size=(1400, 860))
    await user.press("F5")
    await user.sees_status("Finished at step 14")
    dialog = await audited(user)
    await reads(user, dialog, "Likely cause")
    await asyncio.sleep(0.8)
    node = user.debug.graph_pane.graph.grab()
    finding = dialog.grab()
    picture = finding.scaled(finding.width() + 360, finding.height())
    with QPainter(picture) as painter:
        middle = node.rect().center()
        painter.drawPixmap(0, 0, node, middle.x() - 180, node.height() - finding.height(), 360, finding.height())
        painter.drawPixmap(360, 0, finding)
    return picture
