"""What a program that is run as the agent may keep, and may not touch."""

import shlex


def test_a_file_that_the_command_names_beside_its_script_stays_writable(site):
    notes = site.agent.folder / "notes.txt"
    notes.write_text("")
    site.agent.command += f" {shlex.quote(str(notes))}"
    step = "Path(sys.argv[1]).write_text(str(os.access(__file__, os.W_OK)))"

    assert "gave up" in site.failure(test_generator={"run": step, "say": {"give_up": "Done"}})
    assert notes.read_text() == "False"


def test_a_temporary_path_that_the_command_names_is_writable_unless_it_is_in_the_repository(site, tmp_path):
    (tmp_path / "logs").mkdir()
    paths = [tmp_path / "logs" / "calls.txt", site.repo / "calls.txt"]
    site.agent.command += "".join(f" {shlex.quote(f'--log={path}')}" for path in paths)
    step = "for word in sys.argv[1:]: Path(word.partition('=')[2]).touch()"

    assert "outside the allowed folder" in site.failure(test_generator={"run": step})
    assert [path.exists() for path in paths] == [True, False]
