"""Compiling, threads, memory, safe writes, fingerprints and optional imports."""
