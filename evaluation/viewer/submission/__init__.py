"""Read what an agent submitted for one viewer task: its answer file, saved shapes and exported pictures."""
