"""The experiments of the papers that tauflow builds on. Each paper's module has `reproduce`."""
