"""A new author sees five methods, and the optional members still come with `Verifier`."""

from evaluation.contract import Settings, Verifier

REQUIRED = {"describe", "metrics", "write_sample", "check", "score"}


def test_the_class_itself_defines_only_the_five_required_methods():
    assert {name for name in vars(Verifier) if not name.startswith("_")} == REQUIRED
    assert Verifier.__abstractmethods__ == REQUIRED


def test_a_kind_with_only_the_required_methods_gets_every_default():
    class Base(Verifier[Settings]):
        pass

    kind = type("Minimal", (Base,), dict.fromkeys(REQUIRED, lambda self: None))()
    assert (kind.queue(None, None), kind.truth_queue(None)) == ("cpu", "cpu")
    assert (kind.case_id(" a "), kind.notes(None, None), kind.items(None)) == ("a", "", [])
    assert kind.inspect(None, None, None, None) == []
    assert kind.write_inputs(None, None, None, None) is kind.fetch_models(None, None, None) is None
    assert kind.submission_format == kind.submission_example == kind.truth_format == ""
    assert (kind.baseline, kind.panel, kind.cases_per_page) == (None, None, 200)
    assert kind.truth_starters == kind.panel_shows == ()
    assert kind.checks_while_scoring is kind.takes_empty_runs is kind.self_reported is False
    assert kind.rated is kind.rates_every_submission is False
