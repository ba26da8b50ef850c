import pytest


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a file of the given name, with line ends as they are."""

    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
