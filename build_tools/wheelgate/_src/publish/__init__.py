"""Upload a release so that the index ends with all of it. `stage.publish` is the way in."""
