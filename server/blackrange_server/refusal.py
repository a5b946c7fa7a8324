"""The one exception by which any part of the server turns a request down."""

from http import HTTPStatus

from blackrange_shared.wire import Problem, ProblemType

STATUSES = {
    ProblemType.BAD_KEY: 401,
    ProblemType.FEEDBACK_FORBIDDEN: 403,
    ProblemType.MODEL_FORBIDDEN: 403,
    ProblemType.REFEREE_ONLY: 403,
    ProblemType.UNKNOWN_KEY: 404,
    ProblemType.UNKNOWN_MODEL: 404,
    ProblemType.UNKNOWN_ROUTE: 404,
    ProblemType.WRONG_METHOD: 405,
    ProblemType.TOO_SLOW: 408,
    ProblemType.TOO_LARGE: 413,
    ProblemType.UNSUPPORTED_MEDIA_TYPE: 415,
    ProblemType.BAD_INPUT: 422,
    ProblemType.IMAGE_FAILED: 422,
    ProblemType.IDEMPOTENCY_CONFLICT: 422,
    ProblemType.RATE_LIMITED: 429,
    ProblemType.QUOTA_SPENT: 429,
    ProblemType.OVERLOADED: 503,
    ProblemType.LEDGER_UNAVAILABLE: 503,
    ProblemType.MODEL_UNAVAILABLE: 503,
}


class Refusal(Exception):
    def __init__(self, reason: ProblemType, detail: str, retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.reason = reason
        self.problem = Problem(
            type=reason.uri,
            title=HTTPStatus(STATUSES[reason]).phrase,
            status=STATUSES[reason],
            detail=detail,
            retry_after=retry_after,
        )
