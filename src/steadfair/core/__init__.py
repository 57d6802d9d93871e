"""What every layer needs: errors, limits, config types, jobs and cached files."""
