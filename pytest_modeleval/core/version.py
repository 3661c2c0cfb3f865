"""The release, as reports name it and as a cluster's workers must have it."""

__version__ = "0.1.0"
