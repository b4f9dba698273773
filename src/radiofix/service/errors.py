"""Why the service cannot take readings just now. A sender should try again."""


class Overloaded(Exception):
    """More is arriving than can be tracked."""


class StoreFailed(Exception):
    """The disk is full or failing, so nothing of the request was kept."""
