"""The JSON API, one module for each part of the page."""
