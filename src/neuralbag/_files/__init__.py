"""From bytes to frames, and back."""
