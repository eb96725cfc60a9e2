"""The library's own warning."""


class BayesgrassWarning(UserWarning):
    """A result may not be trustworthy. The message names the cause and what to change."""
