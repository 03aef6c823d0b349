"""Texture references, which are opaque handles in CUDA and public structs in HIP."""

from anyhip.capi.handlers.texture_references import of_module

cuModuleGetTexRef = of_module
