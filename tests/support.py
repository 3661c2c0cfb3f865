"""What many tests ask of a result."""


def check(result, name):
    (found,) = [check for check in result.checks if check.name == name]
    return found


def assert_error(result, *phrases):
    """The spec is an error of the user's, not a crash, and its messages hold the phrases."""
    messages = "\n".join(check.message for check in result.checks if check.outcome == "error")
    assert result.outcome == "error", [check.message for check in result.checks]
    assert "unexpected" not in messages, [check.details for check in result.checks]
    for phrase in phrases:
        assert phrase in messages, messages
