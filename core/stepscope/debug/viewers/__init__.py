"""What the window's viewers show of a value: which viewer fits, and tables with their order and their changes."""
