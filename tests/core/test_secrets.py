import pytest

from skill_replay.core.secrets import find_secrets

FILLER = "a1B2c3D4"  # Made-up secrets are put together here, so that no scanner takes this file for a leak.
TOKEN = "ghp_" + FILLER * 5


@pytest.mark.parametrize(
    "text",
    [
        TOKEN,
        "-----BEGIN OPENSSH " + "PRIVATE KEY-----",
        "AKIA" + FILLER.upper() * 2,
        f"export KEY=sk-proj-{FILLER * 4}",
        f"xoxb-{FILLER * 2}",
        f"postgres://ada:{FILLER}@db/app",
        f"curl -H 'Authorization: Bearer {FILLER * 3}'",
        f'DB_PASSWORD = "{FILLER}"',
        f'{{\\"apiKey\\": \\"{FILLER}\\"}}',
        f"eyJ{FILLER}.eyJ{FILLER}.{FILLER}",
    ],
)
def test_a_secret_is_placed_and_never_repeated(text):
    [finding] = find_secrets({"calls": [{"content": f"first\r\n{text}\r\n".encode()}]})
    assert (
        str(finding).endswith(" at /calls/0/content, line 2") and FILLER.lower() not in repr(finding).lower()
    )


@pytest.mark.parametrize(
    "text",
    [
        "password: required",
        "token = os.environ['TOKEN_2']",
        "API_KEY=${SECRET_1} or api_key: your-key-123456",
        "postgres://user:password@localhost:5432/app",
        "max_tokens: 12345678, sha256: " + "ab12" * 16,
        "risk-assessment-of-the-2026-release-plan and sk-learn-style-estimators-api",
    ],
)
def test_prose_code_and_placeholders_are_not_secrets(text):
    assert find_secrets(text) == []


def test_keys_label_their_values_and_can_be_secrets_themselves():
    found = find_secrets(
        {"password": FILLER, TOKEN: {"a": TOKEN}, "b": "plain words only"}, ["plain words only", "a"]
    )
    assert [finding.place for finding in found] == ["/password", "/*", "/*/a", "/b"]
