"""What every layer shares: errors, settings, clocks and commands."""
