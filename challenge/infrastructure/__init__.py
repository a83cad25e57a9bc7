"""Connect the site to its database, file storage, message broker and logs."""
