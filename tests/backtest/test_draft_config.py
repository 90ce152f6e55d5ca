"""These tests check that a backtest's draft config lacks only the addresses."""

import tomllib

import tomli_w

from agent.backtest.draft_config import draft_text, write_draft
from agent.backtest.plant_record import TargetOverrides
from agent.backtest.record_loading import load_record
from agent.config import load_config
from agent.tables.read_options import ReadOptions
from tests.backtest.sample_files import plant_files
from tests.environment import plantgate


def fill_in_addresses(path):
    """Edit the draft as its comments say."""
    text = path.read_text().replace('url = ""', 'url = "modbus+tcp://127.0.0.1:5020"')
    for number in range(text.count("\n# fill in: ")):
        text = text.replace("\n# fill in: ", f"\naddress = {number}  # ", 1)
    path.write_text(text)


def test_check_lists_only_the_addresses_and_the_filled_draft_repeats_the_backtest(tmp_path):
    process, lab = plant_files(tmp_path, results=12)
    files = ["--process", process, "--lab", lab]
    choices = ["--input", "heat", "--running", "feed > 100", "--spec", "0.5", "1.25", "--lead", "5min"]
    done = plantgate("backtest", *files, *choices, "--timezone", "Europe/Madrid", "--out", tmp_path / "first")
    draft = tmp_path / "first" / "plantgate.toml"
    assert str(draft) in done.stdout
    listed = [
        line.split(f"{draft}: ")[1].split(": ")[0] for line in plantgate("check", "--config", draft).stderr.splitlines()
    ]
    assert listed == ["sources.control_system.url", "tags.feed.address", "tags.heat.address"]
    fill_in_addresses(draft)
    edited = draft.read_text()
    assert plantgate("check", "--config", draft).stdout == f"{draft} is sound: sources 1, tags 2, targets 1.\n"
    estimates = (tmp_path / "first" / "estimates.csv").read_text()
    again = plantgate("backtest", *files, "--config", draft, "--out", tmp_path / "first")
    assert (tmp_path / "first" / "estimates.csv").read_text() == estimates
    assert draft.read_text() == edited and "left as it is" in again.stdout


def test_odd_names_units_and_the_labs_options_are_carried_over(tmp_path):
    process, lab = plant_files(tmp_path, results=12)
    process.write_text(
        process.read_text().replace("feed,heat,fuel", "Öfen\\FI.101 #1,heat,fuel\n,t/h,°C,t/h"), encoding="utf-8"
    )
    lab.write_text(lab.read_text().replace("lime", "Free lime\n,,%").replace("sampled_at", "Drawn"))
    options = ReadOptions("Europe/Madrid", "UTC", lab_dates="day-first", columns={"sampled": "Drawn", "time": "time"})
    record = load_record([process], [lab], options)
    write_draft(draft_text(record), draft := tmp_path / "plantgate.toml")
    fill_in_addresses(draft)
    config = load_config(draft)
    assert config.tags["Öfen\\FI.101 #1"].units == "t/h" and config.targets["Free lime"].units == "%"
    assert (config.plant.timezone, config.lab.timezone) == ("Europe/Madrid", "UTC")
    assert (config.lab.dates, config.lab.columns) == ("day-first", {"sampled": "Drawn"})


def test_an_assumed_zone_is_not_written_and_an_unedited_draft_is_replaced(tmp_path):
    process, lab = plant_files(tmp_path, results=12)
    draft = tmp_path / "plantgate.toml"
    for inputs in (("feed",), ("fuel",)):
        record = load_record([process], [lab], ReadOptions(), overrides=TargetOverrides(inputs))
        assert write_draft(draft_text(record), draft)
    document = tomllib.loads(draft.read_text())
    assert "timezone" not in document["plant"] and list(document["tags"]) == ["fuel"]


def test_the_addresses_of_a_given_config_stay(tmp_path):
    process, lab = plant_files(tmp_path, results=12)
    given = {
        "sources": {"plc": {"url": "modbus+tcp://127.0.0.1:5020", "every": "2.5s"}},
        "tags": {
            "rate": {"source": "plc", "address": 7, "scale": 0.1, "aliases": ["feed"], "range": [0, 600]},
            "double": {"formula": "2 * rate"},
        },
        "targets": {"lime": {"inputs": ["double"], "adjustable": {}}},
    }
    (path := tmp_path / "given.toml").write_text(tomli_w.dumps(given))
    record = load_record([process], [lab], ReadOptions(), load_config(path))
    write_draft(draft_text(record), draft := tmp_path / "plantgate.toml")
    assert load_config(draft) == load_config(path)
