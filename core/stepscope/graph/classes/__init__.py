"""How the classes of stored values are found again when a workflow goes on, in this process or in a new one."""
