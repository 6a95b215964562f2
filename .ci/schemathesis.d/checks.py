"""A check that Schemathesis runs beside its own."""

import schemathesis


@schemathesis.check
def valid_shape_is_accepted(
    ctx: schemathesis.CheckContext, response: schemathesis.Response, case: schemathesis.Case
) -> None:
    """A request that fits the description may be refused for what it means, never for its shape."""
    if (
        response.status_code not in (400, 422)
        or case.meta is None
        or not case.meta.generation.mode.is_positive
    ):
        return
    # Only the checks of shape list fields. NUL is refused in all text,
    # which the description says once.
    faults = [fault for fault in response.json().get("errors", []) if "NUL" not in fault["message"]]
    if faults:
        raise AssertionError(f"refused, though it fits the description: {faults}")
