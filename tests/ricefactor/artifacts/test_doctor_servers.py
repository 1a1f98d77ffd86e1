from ricefactor.artifacts.doctor import findings


def test_a_missing_language_server_comes_with_its_install_command(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    found = {finding.name: finding for finding in findings()}
    assert [finding.ok or finding.required for finding in found.values()] == [False] * 3
    assert "gopls@latest" in found["Refactor go"].fix
