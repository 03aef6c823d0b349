"""The anyhip command."""
