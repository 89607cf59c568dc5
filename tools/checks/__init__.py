"""The parts of tools/lint that are too much for a shell script."""
