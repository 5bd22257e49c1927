"""What a person does with a model: validate it, evaluate it and report on it."""
