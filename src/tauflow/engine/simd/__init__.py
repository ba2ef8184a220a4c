"""Explicit vector arithmetic for kernels: packs, views of memory, and routines over them."""
