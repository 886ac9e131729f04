"""Looks only at the status."""

# fails: length, any_content, stream_error, error_with_other_fields, missing_terminal, length_mismatch
# fails: stop_overflow, unknown_frame, non_object_frame, inexact_done, non_string_content
# fails: extra_content_field, extra_terminal_field, incomplete_terminal, unknown_finish, boolean_count
# fails: non_integer_count, negative_count, duplicate_terminal, post_terminal_content, misplaced_done
# fails: duplicate_done, first_offence, offence_before_totals


def evaluate(status: int, frames: list[object], requested_tokens: int) -> dict[str, object]:
    return {"success": status == 200, "reason": "stop" if status == 200 else "http_error"}
