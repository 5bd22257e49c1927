"""Small tools that any layer may use."""
