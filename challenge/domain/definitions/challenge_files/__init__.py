"""Read and write a challenge as a folder with a challenge.yaml.

Only `importing` and `exporting` use Django.
"""
