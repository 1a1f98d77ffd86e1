"""What a program that is run as the agent may keep, and may not touch."""

import shlex


def test_a_file_that_the_command_names_beside_its_script_stays_writable(site):
    notes = site.agent.folder / "notes.txt"
    notes.write_text("")
    site.agent.command += f" {shlex.quote(str(notes))}"
    step = "Path(sys.argv[1]).write_text(str(os.access(__file__, os.W_OK)))"

    assert "gave up" in site.failure(test_generator={"run": step, "say": {"give_up": "Done"}})
    assert notes.read_text() == "False"
