"""Where the server lives: a folder that only its owner can enter, and a path to its socket that fits the kernel."""

import hashlib
import os
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

from relay_actors.model.errors import Unavailable
from relay_actors.store.embedded.keeper import SOCKET

_HOME = "embedded"
_MAX_SOCKET_PATH = 103  # sun_path holds 104 bytes on macOS and 108 on Linux, with the NUL


def home_in(directory: Path) -> Path:
    return directory / _HOME


def has_home(directory: Path) -> bool:
    return os.path.lexists(home_in(directory))


def make_home(directory: Path) -> Path:
    """A folder of our own inside `directory`, so that the user's directory keeps its permissions."""
    directory.mkdir(parents=True, exist_ok=True)
    home = _private_folder(directory / _HOME)
    with suppress(FileExistsError), (home / ".gitignore").open("x") as ignore:
        ignore.write("*\n")
    return home


def socket_path(home: Path) -> str:
    """The socket is always in `home`. Where that path is too long, it is reached through a short symbolic link."""
    if _fits(home / SOCKET):
        return str(home / SOCKET)
    name = Path(f"relay-actors-{os.geteuid()}", hashlib.sha256(bytes(home)).hexdigest()[:20])
    link = tempfile.gettempdir() / name
    if not _fits(link / SOCKET):
        link = "/tmp" / name
    _private_folder(link.parent)
    with suppress(FileExistsError):
        link.symlink_to(home)
    return str(link / SOCKET)


def _fits(socket: Path) -> bool:
    return len(bytes(socket)) <= _MAX_SOCKET_PATH


def _private_folder(path: Path) -> Path:
    path.mkdir(mode=0o700, exist_ok=True)
    status = path.lstat()
    if status.st_uid != os.geteuid() or not stat.S_ISDIR(status.st_mode):
        raise Unavailable(f"{path} is a link or belongs to another user, so the embedded server cannot keep it private")
    if status.st_mode & 0o022:
        raise Unavailable(f"other users can write to {path}, which the embedded server keeps private. Use chmod 700.")
    return path
