"""Run a team's algorithm on hidden inputs, and turn its outputs into the file that the team would have sent.

`preparing` divides the inputs into batches, `running` runs one batch, and `collecting` joins and scores the
outputs. Nothing here knows a task kind by name.
"""
