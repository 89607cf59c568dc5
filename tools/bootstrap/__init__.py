"""What the scripts in tools/ need before they can start."""
