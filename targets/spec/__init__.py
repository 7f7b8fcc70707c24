"""What an agent's declaration can say."""
