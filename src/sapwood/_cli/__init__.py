"""The `sapwood` command: flags, progress and printing."""
