from tests.data.labelled import counts, judged


def test_the_filters_hold_the_figures_in_the_docs():
    assert counts(judged()) == {
        "good": 82,
        "good kept": 81,
        "faulty": 89,
        "faulty rejected": 89,
        "for the labelled reason": 87,
    }
