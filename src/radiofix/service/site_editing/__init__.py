"""Changes to the site of a running service, from its page and from its file."""
