"""Keeps a form and its saved draft in step."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from stepscope.debug.review.draft_files import Draft
from stepscope.debug.review.drafts import Drafts
from stepscope.errors import StepscopeError
from stepscope_gui.review.answering.form import AnswerForm
from stepscope_gui.widgets.basics import ElidedLabel, button, restyle, row, tip

_SAVE_MILLISECONDS = 250
_DISCARD = "Discard draft"
_UNDO = "Undo"


class DraftKeeper(QWidget):
    """The line that says whether a form's draft is saved, with the button to discard it. It also does the saving."""

    def __init__(self, drafts: Drafts, form: AnswerForm) -> None:
        """What the form holds now is what was offered."""
        super().__init__()
        self._drafts = drafts
        self._form = form
        self._request = form.request
        self._offered_form = form.draft()
        self._offered = self._content()
        self._known = self._offered
        """What the form held when its draft was last saved or loaded."""
        self._revision = ""
        self._discarded: object = None
        self._has_failed = False
        self._is_finished = False
        self._timer = QTimer(self, singleShot=True)
        self._timer.timeout.connect(self.save)
        self._label = ElidedLabel("", "dim")
        self._button = button(_DISCARD, self._discard_or_undo, hint="Start again from what was offered")
        self._button.setProperty("link", "other")
        line = row(self._label, self._button)
        line.setStretch(0, 1)
        self.setLayout(line)
        self.setMinimumHeight(self._button.sizeHint().height())  # so that nothing moves when the button comes
        self._button.hide()
        form.edited.connect(self._save_soon)

    def text(self) -> str:
        return self._label.text()

    @property
    def is_edited(self) -> bool:
        """Whether the form holds anything but what was offered."""
        return self._content() != self._offered

    def _content(self) -> object:
        """A look at the JSON leaves its text behind, which counts only as far as `typed_text` has it."""
        return {**self._form.draft(), "json": None}, self._form.typed_text()

    def _save_soon(self) -> None:
        """The timer is not restarted, so that unbroken typing is saved too."""
        if not self._timer.isActive():
            self._timer.start(_SAVE_MILLISECONDS if self._revision else 0)

    def save(self, *, even_if_offered: bool = False) -> None:
        """A form that was not edited since it was last saved writes nothing, so a stale one does no harm."""
        self._timer.stop()
        content = self._content()
        if self._is_finished or (content == self._known and not (self._has_failed or even_if_offered)):
            return
        self._known = content
        self._discarded = None
        try:
            if content != self._offered or even_if_offered:
                self._write()
            else:
                self._remove()
        except StepscopeError as error:
            cause = error.__cause__.strerror if isinstance(error.__cause__, OSError) else error
            self._show_problem(f"Draft not saved: {cause}", str(error))
            self._has_failed = True
        else:
            self._has_failed = False

    def _write(self) -> None:
        draft = Draft(request=self._request.id, form=self._form.draft(), text=self._form.typed_text())
        replaced = self._revision
        self._revision = draft.revision
        self._drafts.save(draft, replaced)
        self._show("Draft saved", _DISCARD)

    def _remove(self) -> None:
        self._drafts.discard(self._request.id, self._revision)
        self._revision = ""
        self._show("")

    def load(self) -> None:
        """Show the saved draft, which the dialog, Review or another window may have changed."""
        self.save()
        if self._is_finished:
            return
        draft = self._drafts.get(self._request)
        if draft is None and self._revision:
            self._start_from(self._offered_form)
            self._revision = ""
            self._show("")
        elif draft is not None and draft.revision != self._revision:
            self._start_from(draft.form)
            self._revision = draft.revision
            self._show_restored(draft)
        if problem := self._drafts.problem_with(self._request):
            self._show_problem("Your saved draft cannot be read. Its file is kept.", problem)

    def _start_from(self, saved_form: object) -> None:
        self._form.restore_draft(saved_form)
        self._known = self._content()

    def _show_restored(self, draft: Draft) -> None:
        if self._form.typed_text() != draft.text:  # it was saved from another kind of form
            self._revision = ""  # so that it is set aside, not replaced
            self._show_problem("Your saved draft does not all fit this form. It is kept.", draft.text)
        elif self._drafts.is_saved(draft.request):
            self._show("Draft saved", _DISCARD)
        else:
            self._has_failed = True
            self.save()

    def note_brought_back(self) -> None:
        """The form shows an answer that was turned down. The store has that, so it is no draft until it is edited."""
        self._known = self._content()
        self._show("This is what you sent", _DISCARD)

    def finish(self) -> None:
        """The answer is sent, so it is no draft any more. Qt may have deleted the widgets."""
        self._is_finished = True
        self._drafts.discard(self._request.id, self._revision)

    def _discard_or_undo(self) -> None:
        if self._discarded is not None:
            self._form.restore_draft(self._discarded)
            self.save()
            return
        typed = self._form.draft()
        self._form.restore_draft(self._offered_form)
        self.save()
        if not self._has_failed:
            self._discarded = typed
            self._show("Draft discarded", _UNDO)
        self._form.active.setFocus()

    def _show(self, status: str, button_text: str = "") -> None:
        self._label.setText(status)
        restyle(self._label, "tone", "dim")
        self._button.setText(button_text)
        self._button.setVisible(bool(button_text))

    def _show_problem(self, status: str, details: str) -> None:
        self._show(status, _DISCARD if self._revision else "")
        self._label.setToolTip(tip(details))
        restyle(self._label, "tone", "failed")
