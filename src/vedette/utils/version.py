"""This release of Vedette."""

VERSION = "0.1.0"
