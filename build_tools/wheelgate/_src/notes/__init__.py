"""Release notes. `stage.release_notes` is the way in."""
