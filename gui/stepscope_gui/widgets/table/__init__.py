"""A table of plain text whose rows may be made on demand: its rows, model, delegate and view."""

from stepscope_gui.widgets.table.delegate import RowDelegate
from stepscope_gui.widgets.table.rows import Cell, JoinedRows, LazyRows, Row
from stepscope_gui.widgets.table.view import Table

__all__ = ["Cell", "JoinedRows", "LazyRows", "Row", "RowDelegate", "Table"]
