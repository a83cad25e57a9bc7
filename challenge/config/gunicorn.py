"""gunicorn's configuration, which is empty on purpose: `medalist serve` passes every option as an argument.

Naming this module keeps gunicorn from reading a stray gunicorn.conf.py in the working directory. gunicorn
takes every name that is defined here as a setting, so define nothing.
"""
