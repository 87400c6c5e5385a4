"""Write a project's release workflow and settings. `stage.init` is the way in."""
