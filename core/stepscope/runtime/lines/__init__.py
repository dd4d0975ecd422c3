"""Inside a step: the values of local variables, and recordings of the user's code line by line."""
