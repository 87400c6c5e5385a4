"""The names, severities and fixes of the rules of collect, check and smoke, a module a subject."""
