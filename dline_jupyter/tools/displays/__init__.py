"""What a rich output says, for a model that reads text and may see pictures."""
