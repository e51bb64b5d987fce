"""`preset=guided`: the form of release 0.1.0, which starts from the rules and refines them."""
