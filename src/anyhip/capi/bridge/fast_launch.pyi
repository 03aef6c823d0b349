def forget() -> None:
    """Drop the latest kernel, since another may come to have its host address."""
