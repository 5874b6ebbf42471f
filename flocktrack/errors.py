"""The one kind of error that users are meant to see."""

import re

OUT_OF_MEMORY = "out of memory. Close other programs, allow the job more, or use smaller pictures or fewer --jobs."
# OpenCV, C++, the system, a thread that gets no stack, and a library that cannot be loaded each say it their own way.
_NO_MEMORY = re.compile("Insufficient memory|bad_alloc|Cannot allocate memory|can't start new thread|failed to map seg")


class FlocktrackError(Exception):
    """Bad input or a failed device. The message names the file or key, the cause and the remedy."""


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))
