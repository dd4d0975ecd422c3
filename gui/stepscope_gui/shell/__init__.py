"""The main window, and all in it that is no pane and not the designer.

- The frame: `window`, its pages `start_page` and `debug_mode`, `menus`, `toolbar` and `captions`.
- Commands: `actions` has the QActions, `action_state` enables them, and `commands` and `script_dialogs` ask the user.
- The link to the Debugger: `session`, and its `refresh_scheduler`.
- `settings` holds what is remembered. `startup/` starts the process; `audit/`, `fleet/` and `lessons/` are features.
"""
