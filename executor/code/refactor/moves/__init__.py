"""move_file for the languages with a server, which confirms references and checks the result."""
