"""Turns the files of public benchmarks into task folders."""
