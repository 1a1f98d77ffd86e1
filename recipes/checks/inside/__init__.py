"""Programs that run inside the sandbox, in a build's own environment. They import nothing of ours."""
