"""What the primitives of real numbers do with complex ones."""
