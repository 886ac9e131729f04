"""Bubblewrap, limits, seccomp and the guest program."""
