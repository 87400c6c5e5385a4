"""Public namespaces: generating them from marks, finding leaks, and holding them stable."""
