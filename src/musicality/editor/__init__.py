"""The server and the page behind `musicality annotate`. Nothing here is public: see docs/editor.md."""
