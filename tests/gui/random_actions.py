"""Things that a person might do next in the window, each with how likely it is."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QFileDialog, QMenu

from stepscope.debug.lessons.reading import lessons_in, shipped_folder
from stepscope_gui.review.dialog import RequestDialog
from stepscope_gui.review.waiting_page import WaitingPage
from stepscope_gui.widgets.dock import reveal
from stepscope_gui.widgets.table import Table

_LEFT = Qt.MouseButton.LeftButton
_ANSWERS = 1, 8, 15, 42, "x", True, {"approved": True}
_STARTS_A_PROGRAM = "editor", "Python executor"


def _entry(user, text):
    menus = user.window.findChildren(QMenu)
    for menu in menus:
        menu.aboutToShow.emit()
    return next(each for menu in menus for each in menu.actions() if each.text().replace("&", "") == text)


def _press_a_button(holder, rng):
    usable = [each for each in holder.findChildren(QAbstractButton) if each.isVisible() and each.isEnabled()]
    usable = [each for each in usable if not any(word in each.text() for word in _STARTS_A_PROGRAM)]
    if usable:
        rng.choice(usable).click()


def _choose_on(view, rng):
    view.select_item(rng.choice([None, *view.graph.nodes.values(), *view.graph.edges.values()]))


def use_a_dialog(user, rng):
    dialog = user.app.activeModalWidget() or rng.choice(user.dialogs or [user.editor])
    if isinstance(dialog, QFileDialog):
        dialog.reject()
    elif isinstance(dialog, RequestDialog) and rng.random() < 0.6:
        dialog.form.set_value(rng.choice(_ANSWERS))
        dialog.answer.send()
    elif dialog is not None:
        _press_a_button(dialog, rng)


def debugging(user, rng):
    a = user.window.commands
    debug = user.debug
    panes = (*debug.left.panes, *debug.right.panes, *debug.bottom.panes, debug.calls, *debug.agent_panes)

    def click_a_row():
        if tables := [each for each in user.window.findChildren(Table) if each.isVisible()]:
            QTest.mouseClick(rng.choice(tables).viewport(), _LEFT, pos=QPoint(60, rng.randrange(5, 200)))

    def toggle_breakpoint():
        _choose_on(debug.graph_pane.graph, rng)
        user.session.do(debug.toggle_breakpoint)

    def toggle_a_group():
        for path in [path for path, node in debug.graph_pane.graph.graph.nodes.items() if node.info.kind == "group"][
            :1
        ]:
            debug.graph_pane.graph.toggled.emit(path)

    rare = (a.pause, a.stop, a.kill, a.restore, a.rehydrate, a.edit, a.fix, a.go_back, a.pin, a.bookmark, a.new_run)
    looks = [_entry(user, text) for text in ("Presentation mode", "Light theme", "Dark theme")]
    return {
        **{each.trigger: 5 for each in (a.go, a.step, a.present)},
        **{each.trigger: 1 for each in (*rare, a.step_back, a.answer, a.reload, _entry(user, "Audit…"))},
        **{each.trigger: 0.2 for each in (a.isolate, *looks)},
        click_a_row: 8,
        lambda: use_a_dialog(user, rng): 10,
        lambda: _press_a_button(user.window.pages, rng): 3,
        toggle_breakpoint: 1,
        toggle_a_group: 0.5,
        lambda: reveal(rng.choice(panes)): 6,
        lambda: debug.checkpoints.filter.setText(rng.choice(["", "", "count", "message > 9", "x ="])): 1,
    }


def reviewing(user, rng):
    window = user.window
    to = window.mode_actions.to

    def answer():
        if isinstance(page := window.review.page, WaitingPage):
            page.answer.form.set_value(rng.choice(_ANSWERS))
            window.review_commands.send.trigger()

    def when_reviewing(move):
        return lambda: move() if window.modes.mode == "review" else to["review"].trigger()

    moves = {
        answer: 3,
        lambda: rng.choice([each for each in window.review_commands.entries if each]).trigger(): 4,
        lambda: window.review.queue.filter.setText(rng.choice(["", "", "run 1", "nothing like it"])): 0.5,
    }
    return {when_reviewing(move): weight for move, weight in moves.items()} | {to["debug"].trigger: 6}


def editing_code(user, rng, file):
    return {
        lambda: file.write_text(file.read_text() + "\n"): 0.5,
        lambda: user.session.spawn(user.session.open(str(file))): 0.3,
    }


def effects(user, rng, file):
    pane = user.debug.calls

    def act_on_a_call():
        reveal(pane)
        if count := pane.table.rows.rowCount():
            rng.choice(pane.table.menu_for(pane.table.rows.row(rng.randrange(count)).subject))[1]()

    return {act_on_a_call: 5, pane.bypass.click: 1, (file.parent / "silence").touch: 3}


def designing(user, rng, file):
    design = user.window.design
    d = design.commands
    editing = design.canvas.edit_commands

    def when_designing(move):
        return lambda: move() if design.isVisible() else user.window.mode_actions.to["design"].trigger()

    def connect():
        if ids := list(design.canvas.graph.nodes):
            editing.connect(rng.choice(ids), rng.choice(ids))

    def edit_by_hand():
        old, new = rng.choice([("+ 1", "+ 2"), ("+ 2", "+ 1"), ("edges:", "edges: ["), ("edges: [", "edges:")])
        file.write_text(file.read_text().replace(old, new))

    edits = (d.redo, d.cut, d.copy, d.paste, d.duplicate, d.delete, d.select_all, d.make_start, d.lay_out, d.save)
    moves = {
        **{each.trigger: 1.5 for each in edits},
        **{each.trigger: 4 for each in (d.run, d.rehydrate, user.window.mode_actions.to["debug"])},
        d.undo.trigger: 12,
        lambda: _choose_on(design.canvas, rng): 8,
        lambda: editing.add(rng.choice(["request", "expression", "set_state", "switch", "fan_in", "output"])): 2,
        lambda: reveal(rng.choice([design.problems, design.text])): 2,
        connect: 2,
    }
    return {when_designing(move): weight for move, weight in moves.items()} | {edit_by_hand: 1}


def learning(user, rng, file):
    lessons = user.window.lessons
    shipped = lessons_in(shipped_folder())

    def begin():
        lessons.begin(rng.choice(shipped).file)

    return {
        begin: 1,
        lambda: lessons.onward.trigger() if lessons.player else begin(): 30,
        lessons.back.trigger: 2,
        lessons.put_back.trigger: 2,
        lambda: _press_a_button(lessons.strip, rng): 4,
    }
