"""Squirro pipelets that read file contents ask for the server's settings before they look for a server."""

from configparser import ConfigParser


def get_config(name: str) -> ConfigParser:
    """The settings of a Squirro service. There is none beside an issuer, so they are empty."""
    return ConfigParser()
