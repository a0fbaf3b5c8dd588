import pytest
from bs4 import BeautifulSoup

from retrylab import predict
from retrylab.errors import UsageError
from retrylab.learner import practice_log
from retrylab.workspace.practice import Practice


@pytest.fixture(autouse=True)
def a_new_learner(monkeypatch):
    monkeypatch.setattr(practice_log, "_unsaved", Practice())


def test_with_no_widgets_it_shows_the_choices_and_folds_the_answer():
    question = predict("five_runs")
    page = BeautifulSoup(question.still()["text/html"], "html.parser")
    assert [item.text for item in page("li")] == [choice.text for choice in question.prediction.choices]
    assert "(b) is right" in page.details.extract().text
    assert not any(choice.reply[:20] in page.text + repr(question) for choice in question.prediction.choices)


def test_only_the_first_answer_counts():
    question = predict("five_runs")
    assert question.choose("c").startswith("Not quite.")
    assert question.choose("b").startswith("Right.")
    assert question.view()["chosen"] == "c"


@pytest.mark.parametrize("letter", ["z", "", 1, None, ["a"]])
def test_a_choice_that_is_not_offered_is_refused(letter):
    question = predict("five_runs")
    with pytest.raises(UsageError, match="Choose one of"):
        question.choose(letter)
    assert question.chosen is None


@pytest.mark.parametrize(("name", "message"), [("five-runs", "Did you mean 'five_runs'"), (5, "in quotes")])
def test_a_wrong_name_is_explained(name, message):
    with pytest.raises(UsageError, match=message):
        predict(name)
