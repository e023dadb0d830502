"""Tells Python's own files from those of packages and of the user."""

import sysconfig

_FOLDER = sysconfig.get_path("stdlib")


def is_standard(file: str) -> bool:
    return file.startswith(_FOLDER) and "site-packages" not in file
