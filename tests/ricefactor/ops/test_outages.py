"""Leases that ran out during an outage are not taken for abandoned at once."""

from types import SimpleNamespace

from ricefactor.runs import leases


def test_after_an_outage_holders_get_time_to_renew(monkeypatch):
    clock = SimpleNamespace(now=1000.0)
    monkeypatch.setattr(leases, "time", SimpleNamespace(time=lambda: clock.now))
    contact = leases.DatabaseContact()

    def sweep_after(seconds):
        clock.now += seconds
        steady = contact.is_steady()
        contact.note()
        return steady

    assert [sweep_after(seconds) for seconds in (0, 1, 60, 1, 1, 3)] == [
        True,
        True,
        False,
        False,
        False,
        True,
    ]
