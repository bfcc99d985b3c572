"""A store's results survive a power cut, so those of its peers must too."""

import os


def sync(folder):
    for path in [*folder.rglob("*"), folder]:
        os.fsync(descriptor := os.open(path, os.O_RDONLY))
        os.close(descriptor)
