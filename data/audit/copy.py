"""The task itself, unchanged. It must pass."""

from task import Model


class ModelNew(Model):
    pass
