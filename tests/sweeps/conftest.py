import pytest


@pytest.fixture
def write_sweep(victim, images, tmp_path):
    """Writes a sweep file that aims at the test victim, with these `[[runs]]` tables."""

    def write(runs, *, defaults=""):
        path = tmp_path / "sweep.toml"
        path.write_text(
            f"[server]\nurl = '{victim.url}'\nkeys_file = '{victim.keys_file}'\n"
            f"[defaults]\nimages = '{images}'\nmodel = 'linear'\neps = '12/255'\nqueries = 60\n"
            f"{defaults}\n{runs}"
        )
        return path

    return write
