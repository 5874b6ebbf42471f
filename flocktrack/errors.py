"""The one kind of error that users are meant to see."""


class FlocktrackError(Exception):
    """Bad input or a failed device. The message names the file or key, the cause and the remedy."""
