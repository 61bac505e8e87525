"""The server and the page of `musicality annotate`. None of it is public; see docs/editor.md."""
