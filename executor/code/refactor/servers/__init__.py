"""Renames and checks through the language servers of JavaScript, TypeScript, Go and Rust."""
