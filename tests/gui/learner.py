"""Takes a lesson as a person would: reads the strip, and clicks where the pointer points."""

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from stepscope.debug.lessons.completion import history_size, is_idle
from stepscope.debug.lessons.reading import lessons_in, shipped_folder
from tests.gui.user import User

PROJECTOR = (1280, 690)
"""What is left of 1280 x 720 under a title bar."""
TITLES = [each.title for each in lessons_in(shipped_folder())]


class Learner(User):
    @property
    def strip(self):
        return self.window.lessons.strip

    @property
    def player(self):
        return self.window.lessons.player

    @property
    def remark(self):
        return self.strip.remark.text()

    @property
    def shown(self):
        return self.strip.shown.toPlainText().splitlines()

    async def begin(self, number):
        await self.choose("Learn", TITLES[number - 1])
        await self.reaches(1, TITLES[number - 1])

    async def reaches(self, number, title=None):
        def is_there():
            is_named = self.strip.title.text().startswith(f"{title or self.player.lesson.title}  ·  {number} of")
            return is_named and self.strip.onward.isEnabled()

        await self.until(is_there, lambda: f"step {number}, but {self.strip.title.text()}: {self.remark}")
        await self.let_events_run()

    async def click_where_it_points(self):
        pointer = self.window.lessons.pointer
        await self.focus(self.window)
        spots = []

        def has_caught_up():
            """The pointer follows its control by a timer."""
            control = self.window.lessons.controls.area_of(self.player.step.point)
            return control and control.area.contains(control.widget.mapFrom(self.window, pointer.target.center()))

        def is_ready():
            """Once the run and the layout have been still for some turns."""
            is_on_control = pointer.isVisible() and has_caught_up()
            is_usable = is_on_control and self.window.childAt(pointer.target.center()).isEnabled()
            spots.append(pointer.target if is_usable and is_idle(self.session.debugger) else None)
            return spots[-1] is not None and spots[-15:] == [spots[-1]] * 15

        await self.until(is_ready, "a usable control under the pointer")
        under = self.window.childAt(pointer.target.center())
        QTest.mouseClick(under, Qt.MouseButton.LeftButton, pos=under.mapFrom(self.window, pointer.target.center()))
        await self.let_events_run()

    async def make(self, move):
        if move.word == "answer":
            await self.answer(move.rest)
            return
        if move.word == "audit":
            bar = self.window.menuBar()
            assert (
                bar.actionAt(bar.mapFrom(self.window, self.window.lessons.pointer.target.center())).text()
                == "&Checkpoint"
            )
            await self.focus(self.window)
            await self.press("Alt+C", "U")
            await self.click("Audit this run", await self.sees_dialog("Audit"))
            return
        debugger = self.session.debugger
        is_past_effects = (
            move.word == "restore" and debugger.workflow.reuse.effects_ahead(debugger.history.selection.checkpoint)[1]
        )
        steps = history_size(debugger).steps
        await self.click_where_it_points()
        if move.word == "step":
            await self.until(lambda: history_size(debugger).steps > steps, "the step being made")
        elif is_past_effects:
            await self.click("Go back", await self.sees_dialog("Effects that already happened"))
        elif move.word == "fork":
            path, _, value = move.rest.partition("=")
            await self.click_row(self.debug.state.tree, path.rpartition(".")[2])
            await self.sees_editor()
            await self.type(value)
            await self.press("Return")

    async def take_step(self):
        step = self.player.step
        number = self.player.index + 1
        if step.point:
            await self.until(self.window.lessons.pointer.isVisible, f"the pointer in step {number}")
        for move in step.do:
            await self.make(move)
        if not step.is_task:
            await self.click(step.right or "Next", self.strip)
        await self.reaches(number + 1)

    async def go_on_to(self, number):
        while self.player.index + 1 < number:
            await self.take_step()


async def a_lesson(learner):
    """For the picture in the docs."""
    await learner.launch(size=PROJECTOR)
    await learner.choose("View", "Light theme")
    await learner.choose("Learn", "Presentation mode")
    await learner.begin(7)
    await learner.go_on_to(4)
