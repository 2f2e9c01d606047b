"""Whether another machine runs the same sapwood."""

from collections.abc import Callable


def version_finder() -> Callable[[], str | None]:
    """A nested function travels as code, and so also runs where sapwood differs or is missing."""

    def find_version() -> str | None:
        import hashlib
        from pathlib import Path

        try:
            import sapwood
        except ImportError:
            return None
        # It is installed from git, where many commits share a version number.
        sources = sorted(Path(sapwood.__file__).parent.rglob("*.py"), key=Path.as_posix)
        text = "".join(source.read_text(encoding="utf-8") for source in sources)
        return f"{sapwood.__version__} ({hashlib.sha256(text.encode()).hexdigest()[:8]})"

    return find_version


def check_version(who: str, found: str | None, wanted: str | None) -> None:
    if found != wanted:
        raise ValueError(
            f"{who} has {f'sapwood {found}' if found else 'no sapwood'}, and this machine has "
            f"{wanted}. Install the same on every machine, and restart the cluster."
        )
