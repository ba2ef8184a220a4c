"""The multiple models of Back (1997): networks that hold several systems at once."""
