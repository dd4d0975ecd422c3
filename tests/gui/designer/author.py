"""Uses Design mode as a person would. Mouse events go to the window, which finds the widget under them."""

import textwrap

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLabel, QLineEdit, QWidget

from stepscope_gui.designer.canvas.design_view import frame_of
from stepscope_gui.designer.canvas.gestures import handle_of
from tests.gui.user import User, between_tasks, rows

CHAIN = """\
# Doubles a number.
stepscope: 1
start: first
input: 20
executors:
  first: {use: expression, with: {value: message + 1}}  # the start
  second: {use: expression, with: {value: message * 2}}
  done: {use: output}
edges:
  - {from: first, to: second}
  - {from: second, to: done}
layout:
  first: [0, 0]
  second: [0, 144]
  done: [0, 288]
"""

_NO_KEY = Qt.KeyboardModifier.NoModifier


def written(folder, text=CHAIN, name="chain.yaml"):
    file = folder / name
    file.write_text(textwrap.dedent(text), encoding="utf-8")
    return file


class Author(User):
    """A test user who can also work the canvas, the palette and the properties."""

    @property
    def design(self):
        return self.window.design

    @property
    def canvas(self):
        return self.design.canvas

    @property
    def nodes(self):
        return self.canvas.graph.nodes

    @property
    def links(self):
        return {link for link in self.canvas.graph.edges if link[0]}

    @property
    def selected(self):
        return {id for id, node in self.nodes.items() if node.isSelected()}

    @property
    def text(self):
        return self.design.designer.document.text

    @property
    def problems(self):
        return rows(self.design.problems.table)

    @property
    def cards(self):
        if not self.design.isVisible():
            return super().cards
        return ["\n".join((each.card.title, *each.card.lines)) for each in self.design.cards.widgets]

    @property
    def remarks(self):
        """All that the properties say in words."""
        return "\n".join(each.text() for each in self.design.properties.sheet.findChildren(QLabel) if each.isVisible())

    async def sees_output(self, expected):
        def outputs():
            view = self.session.selection
            return view and view.checkpoint_data and self.debug.isVisible() and view.checkpoint_data.document["outputs"]

        await self.sees(outputs, [expected])

    def _in_window(self, widget, point):
        return widget.mapTo(self.window, point)

    def on_canvas(self, scene_point):
        return self._in_window(self.canvas.viewport(), self.canvas.mapFromScene(scene_point))

    def middle_of(self, id):
        return self.on_canvas(frame_of(self.nodes[id]).center())

    async def drag(self, start, end, *, button=Qt.MouseButton.LeftButton, then=None):
        """`then` is a key that is pressed before the button is released."""
        await self.focus(self.window)
        screen = self.window.windowHandle()
        await between_tasks(QTest.mousePress, screen, button, _NO_KEY, start)
        for point in ((start + end) / 2, end):
            await between_tasks(QTest.mouseMove, screen, point)
        if then:
            await self.press(then)
        await between_tasks(QTest.mouseRelease, screen, button, _NO_KEY, end)
        await self.let_events_run()

    async def click_at(self, point, holding=_NO_KEY):
        await self.focus(self.window)
        await between_tasks(QTest.mouseClick, self.window.windowHandle(), Qt.MouseButton.LeftButton, holding, point)
        await self.let_events_run()

    async def pick(self, id, holding=_NO_KEY):
        await self.click_at(self.middle_of(id), holding)

    async def pick_edge(self, source, target):
        await self.click_at(self.on_canvas(self.canvas.graph.edges[source, target].label_item.pos()))

    async def pick_nothing(self):
        await self.click_at(self._in_window(self.canvas, QPoint(5, 5)))

    async def drop(self, title, x, y, *, then=None):
        """From the palette to a point of the canvas."""
        table = self.design.executors.table
        start = self._in_window(table.viewport(), await self._spot(table, title, 0))
        await self.drag(start, self._in_window(self.canvas, QPoint(x, y)), then=then)

    async def connect(self, source, target):
        await self.drag(self.on_canvas(handle_of(self.nodes[source])), self.middle_of(target))

    def editor(self, name):
        """The last one of that name in the properties."""
        editors = self.design.properties.sheet.findChildren(QWidget)
        return [each for each in editors if each.accessibleName() == name and each.isVisibleTo(self.window)][-1]

    async def fill(self, name, text):
        await self.type(text, into=self.editor(name))

    async def set(self, name, text):
        await self.fill(name, text)
        await self.press("Return")

    async def rename(self, new):
        await self.press("F2")
        await self.type(new)
        await self.press("Return")

    async def name_file(self, title, file):
        dialog = await self.sees_dialog(title)
        await self.type(str(file), into=dialog.findChild(QLineEdit, "fileNameEdit"))
        if popup := QApplication.activePopupWidget():
            popup.hide()
        await self.press("Return")
        await self.until(lambda: dialog not in self.dialogs, "the dialog closing")
        await self.focus(self.window)

    async def reply(self, title, choice):
        dialog = await self.sees_dialog(title)
        await self.click(choice, dialog)
        if not self.dialogs and self.window.isVisible():
            await self.focus(self.window)
