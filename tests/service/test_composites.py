"""A target's `composite` gives a span to each result that states none, by whichever way it comes."""

from agent.backtest.record_loading import load_record
from agent.tables.read_options import ReadOptions
from tests.service.rig import at, result


def test_entered_imported_and_backtested_results_get_the_span(rig):
    rig.tables["targets"]["lime"]["composite"] = "20min"
    process = rig.write_process(0, 100)
    lab = rig.write_lab([result(30), result(60)])
    record = load_record([process], [lab], ReadOptions(), rig.config)
    assert [one.sampled_from for one in record.results] == [at(10), at(40)]
    rig.command("import", "--process", process, "--lab", lab)
    rig.start().add(80)
    rig.add(90, sampled_from=at(85))
    assert [row.result.sampled_from for row in rig.read("results")] == [at(10), at(40), at(60), at(85)]
