"""Moved to oauth."""

from .oauth import OAuthFailure as OAuthFailure
