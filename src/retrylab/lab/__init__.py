"""The JupyterLab that serves a workspace: starting it, and what the course adds to its server and to its page."""
