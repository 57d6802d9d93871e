import pytest
from typer.testing import CliRunner

from steadfair.cli import app


@pytest.fixture
def command(project):
    """Run `steadfair` in this process, in a folder with loans.csv, and check its exit code."""

    def command(*arguments, exits=0):
        result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == exits, result.output
        return result

    return command
