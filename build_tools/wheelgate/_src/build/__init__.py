"""Build a project's sdist, then wheels from it. `stage.build` is the way in."""
