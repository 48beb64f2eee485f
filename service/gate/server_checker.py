"""Checks files through a running service."""

from pydantic import ValidationError

from ir.core.diagnostics import Source, truncate_text
from service import __version__
from service.client import Client, ServiceError, ServiceUnreachableError
from service.gate.budget import CheckResult
from service.gate.checker import CheckTask
from service.gate.violations import ViolationError, create_invalid_ir_violation, create_violation
from service.server.schemas.check import CheckResponse


class VersionMismatch(ServiceError):
    def __init__(self, server_version: object) -> None:
        version = (
            truncate_text(str(server_version), 40) if server_version else "of an unknown version"
        )
        super().__init__(f"the server runs oneshot {version}, but this is oneshot {__version__}")


class ServerChecker:
    def __init__(self, url: str) -> None:
        Client(url)  # Rejects an invalid URL once, rather than for each file.
        self._url = url
        self._client: Client | None = None  # Each worker process opens its own connections.
        # Once set, no more requests are sent: retrying for each remaining file would take hours.
        self._fatal_error: ServiceError | None = None

    def check_source(self, task: CheckTask, source: Source) -> CheckResult:
        """Return the server's result for `source`, or raise `ViolationError` if it gives none."""
        try:
            return self._send_request(task, source)
        except ServiceError as error:
            if error.diagnostics:
                raise ViolationError(create_invalid_ir_violation(error.diagnostics)) from None
            code = "version-mismatch" if isinstance(error, VersionMismatch) else "no-answer"
            raise ViolationError(create_violation(code, str(error))) from None

    def _send_request(self, task: CheckTask, source: Source) -> CheckResult:
        if self._fatal_error is not None:
            raise self._fatal_error
        request = {
            "ir": source.text,
            "options": task.options,
            "models": task.models,
            "budget": task.budget,
            "verify": task.verify,
            "has_baseline": task.has_baseline,
        }
        try:
            if self._client is None:
                self._client = Client(self._url)
                # Ask first, since another version may reject options or IR that this one accepts.
                if (version := self._client.get_version()) not in (None, __version__):
                    raise VersionMismatch(version)
            response = self._client.post("check", request)
            if response.get("version") != __version__:  # Replicas differ during a rollout.
                raise VersionMismatch(response.get("version"))
        except (ServiceUnreachableError, VersionMismatch) as error:
            self._fatal_error = error
            raise
        try:
            violations = CheckResponse.model_validate(response).violations
        except ValidationError:
            raise ServiceError("the server's response does not match the schema") from None
        return CheckResult(violations, response["report"], {}, None)
