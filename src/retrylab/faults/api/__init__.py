"""A real HTTP server on loopback that misbehaves on demand. See docs/fake-api.md."""

from retrylab.faults.api.fake import FakeAPI
from retrylab.faults.api.routes import ARTIFACT
from retrylab.faults.api.script import Request

__all__ = ["ARTIFACT", "FakeAPI", "Request"]
