"""Why the service cannot take readings just now."""


class TryAgain(Exception):
    """Nothing of the request was kept, so its sender should repeat it."""


class Overloaded(TryAgain):
    """More is arriving than can be tracked."""


class StoreFailed(TryAgain):
    """The disk is full or failing."""
