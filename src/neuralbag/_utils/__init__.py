"""Compiling, threads, safe writes, fingerprints and optional imports."""
