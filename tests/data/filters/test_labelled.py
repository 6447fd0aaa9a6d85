from tests.data.labelled import FILES, counts, judged


def test_the_filters_hold_the_figures_in_the_docs():
    assert counts(judged(FILES[0])) == {
        "good": 82,
        "good kept": 81,
        "faulty": 89,
        "faulty rejected": 89,
        "for the labelled reason": 87,
    }


def test_the_figures_for_denials_and_other_people():
    assert counts(judged(FILES[1])) == {
        "good": 80,
        "good kept": 74,
        "faulty": 80,
        "faulty rejected": 76,
        "for the labelled reason": 76,
    }
