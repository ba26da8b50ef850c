from pathlib import Path

import click
import pytest
from pydantic import BaseModel

from tidemine import cli as program
from tidemine.cli.options import with_settings
from tidemine.errors import SettingsError
from tidemine.settings.mining import MiningSettings
from tidemine.settings.validation import validated


class Sample(BaseModel):
    needed: int
    size: int = 1
    names: tuple[str, ...] = ()
    client: dict[str, str] = {}
    loud: bool = False


@pytest.fixture
def parse(cli, monkeypatch):
    """The settings that a command with one flag of each kind would get, or its error."""
    seen = []

    @click.command()
    @with_settings(Sample)
    def sample(settings):
        seen.append(settings)

    known = program.tidemine.get_command
    monkeypatch.setattr(
        program.tidemine, "get_command", lambda c, name: known(c, name) or sample, raising=False
    )

    def run(*flags, toml=None, status=0, **env):
        if toml is not None:
            Path("c.toml").write_text(toml, encoding="utf-8")
            flags += ("--config", "c.toml")
        env = {f"TIDEMINE_{name.upper()}": value for name, value in env.items()}
        result = cli("sample", *flags, env=env, status=status)
        return result.stderr if status else seen[-1]

    return run


def test_each_source_overrides_the_next(parse):
    toml = "\ufeffneeded = 1\r\nsize = 2\r\nloud = true\r\n"
    assert parse(toml=toml) == Sample(needed=1, size=2, loud=True)
    assert parse(toml=toml, size="3", loud="false") == Sample(needed=1, size=3)
    assert parse("--size", "4", "--no-loud", toml=toml, size="3") == Sample(needed=1, size=4)
    assert parse(toml=toml, size="").size == 2


def test_a_list_is_repeated_flags_a_json_array_or_one_value(parse):
    assert parse("--names", "a", "--names", "[1]", needed="1", names="c").names == ("a", "[1]")
    assert parse(needed="1", names='["a", "b"]').names == ("a", "b")
    assert parse(needed="1", names="[a],b").names == ("[a],b",)
    assert parse(needed="1", toml='names = "a"').names == ("a",)


def test_a_flag_of_one_value_is_not_given_two(parse):
    assert parse("--needed", "1", "--needed", "1").needed == 1
    assert "--needed takes one value" in parse("--needed", "1", "--needed", "2", status=2)
    Path("a:b.toml").write_text("needed = 3")
    assert parse(config="a:b.toml").needed == 3
    assert "--config takes one value" in parse("--config", "a:b.toml", toml="", status=2)


def test_an_unknown_name_gets_the_nearest_known_one():
    with pytest.raises(SettingsError, match=r"^min_suport is not a .*did you mean min_support\?$"):
        validated(MiningSettings, {"min_suport": 0.1})


def test_tables_add_up_over_the_sources(parse):
    toml = 'needed = 1\n[client]\na = "file"\nb = "file"'
    settings = parse("--client", "b=x=y", toml=toml, client__pass_word="123")
    assert settings.client == {"a": "file", "b": "x=y", "pass_word": "123"}
    assert parse(needed="1", client='{"a": "1"}').client == {"a": "1"}
    assert parse(needed="1", client="a=1").client == {"a": "1"}


def test_an_error_names_the_setting_as_it_was_given(parse):
    assert "--needed is required" in parse(status=2)
    assert "Error: --needed should be" in parse("--needed", "x", status=2)
    assert "Error: TIDEMINE_NEEDED should be" in parse(needed="x", status=2)
    assert "Error: needed in the --config file" in parse(toml='needed = "x"', status=2)


def test_a_file_may_hold_other_commands_settings_but_no_typos(parse):
    assert parse(toml="needed = 1\nmin_count = 5").needed == 1
    assert "did you mean min_count?" in parse(toml="needed = 1\nmin-count = 5", status=2)


@pytest.mark.parametrize(
    "given",
    [
        {"flags": ["--client", "password:hunter2"]},
        {"flags": ["--client", "a=b", "password=hunter2"]},
        {"flags": ["--client", "password", "hunter2"]},
        {"flags": ["--clint=password=hunter2"]},
        {"client": '{"password": "hunter2"'},
        {"client": '{"password": ["hunter2"]}'},
        {"toml": "[client]\npassword = hunter2"},
    ],
)
def test_a_mistake_near_a_secret_does_not_echo_it(parse, given):
    others = {name: value for name, value in given.items() if name != "flags"}
    error = parse(*given.get("flags", ()), needed="1", status=2, **others)
    assert "Error" in error
    assert "hunter2" not in error
