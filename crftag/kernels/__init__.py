"""Compiled code: arrays in, arrays out. `loader` says how a kernel is written, compiled and called."""
