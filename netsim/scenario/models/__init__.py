"""The replaceable models. Each module holds one interface, and the built-in models that follow it."""
