"""The main window, its menus and commands, and the session that links panes to the Debugger."""
