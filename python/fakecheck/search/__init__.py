"""From one call of an op to many valid ones, with its real kernel as the judge of what is valid."""
