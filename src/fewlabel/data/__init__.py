"""Items and their labels: reading, generating, and drawing episodes."""
