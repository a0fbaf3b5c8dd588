"""The course as a static site, which plays in any browser with nothing installed. See docs/site.md."""
