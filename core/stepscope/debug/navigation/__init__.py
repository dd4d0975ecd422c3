"""Reading a store, and the checkpoint that is selected in it. Nothing here runs users' code."""
