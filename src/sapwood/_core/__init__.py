"""Compile policy, threads, random keys and input checks: what every layer stands on."""
