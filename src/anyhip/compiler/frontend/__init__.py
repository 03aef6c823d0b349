"""From source to a bundle, which suits every kind of device."""
