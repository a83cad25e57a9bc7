"""The pages of a challenge that visitors and participants see."""
