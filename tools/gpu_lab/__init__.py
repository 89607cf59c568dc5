"""The program behind tools/lab. It runs where there is a GPU, but no network and no toolchain."""
