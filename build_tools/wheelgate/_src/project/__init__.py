"""What a project says of itself: its settings, its targets and its git checkout."""
