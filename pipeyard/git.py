"""Questions to git about a checkout."""

from pathlib import Path


def ask(folder: Path, *arguments: str) -> str | None:
    """What a read-only git command prints, or None if it fails or git is not installed."""
    import subprocess

    try:
        done = subprocess.run(
            # Without the flag, `git status` rewrites the user's index.
            ["git", "--no-optional-locks", "-C", folder, *arguments],
            capture_output=True,
            stdin=subprocess.DEVNULL,
            encoding="utf-8",
            errors="surrogateescape",
        )
    except FileNotFoundError:
        return None
    return None if done.returncode else done.stdout.removesuffix("\n")


def find_top(folder: Path) -> Path | None:
    """The checkout that holds a folder. Looking for .git is far quicker than starting git."""
    return next((top for top in (folder, *folder.parents) if (top / ".git").exists()), None)
