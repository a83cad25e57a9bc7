"""Take algorithms as submissions: their runs in the sandbox, their weights, and what people see of both."""
