"""An audit as text for a terminal, as Markdown for a pull request, and as a page."""
