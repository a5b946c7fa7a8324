"""The user's images and labels."""
