"""Refusals of the service, beyond the library's `InputError`, each with its HTTP status."""

from typing import ClassVar


class Refusal(Exception):
    status: ClassVar[int]


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class WrongMediaType(Refusal):
    status = 415
