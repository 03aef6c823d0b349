"""From a bundle's bitcode to the code that one kind of device runs."""
