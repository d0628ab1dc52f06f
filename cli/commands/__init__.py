"""One module for each command, with a coroutine `run(arguments)` that gives the exit status."""
