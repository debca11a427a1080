"""Settings from environment variables."""

import pytest

from relay_actors import Action, LimitExceeded, Relay, Settings


def test_variables_set_counts_durations_and_flags(monkeypatch):
    monkeypatch.setenv("RELAY_MAX_INBOX", "500")
    monkeypatch.setenv("RELAY_CALL_RETENTION", "0.5")
    monkeypatch.setenv("RELAY_WAIT_FOR_FSYNC", "true")
    assert Settings.from_env() == Settings(max_inbox=500, call_retention=0.5, wait_for_fsync=True)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("RELAY_MAX_INBOX", "many", "RELAY_MAX_INBOX must be a whole number, got 'many'"),
        ("RELAY_CALL_RETENTION", "1h", "RELAY_CALL_RETENTION must be seconds, got '1h'"),
        ("RELAY_MAX_INBOX", "0", "max_inbox must be a whole number, 1 or more"),
    ],
)
def test_a_bad_value_is_named(monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match=message):
        Relay("memory://")


async def test_a_relay_applies_them_unless_it_is_given_settings(monkeypatch):
    monkeypatch.setenv("RELAY_MAX_PAYLOAD_BYTES", "10")
    async with Relay("memory://") as limited, Relay("memory://", settings=Settings()) as own:
        with pytest.raises(LimitExceeded):
            await limited.invoke(Action("echo"), "more than ten bytes")
        assert (await own.invoke(Action("echo"), "more than ten bytes")).created
