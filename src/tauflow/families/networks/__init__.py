"""The family of delayed networks that `fit` builds by itself."""
