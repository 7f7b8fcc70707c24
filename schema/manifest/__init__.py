"""What a manifest may say."""
