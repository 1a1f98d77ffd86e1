"""Recipe builds: asking for one, running it on a worker, and showing its evidence."""
